package harm

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
)

const (
	// providerAgent is the provider's application id at AWS, and its user agent and field manager in Kubernetes.
	providerAgent = "eksready"
	markPrefix    = "eksready.io/"
)

// client is who makes a call: the provider, the provider of another stack, or anybody else.
type client struct {
	provider bool
	// executionEnv is the provider's AWS_EXECUTION_ENV, by which a test tells two stacks apart.
	executionEnv string
}

// call is a write. Its event is filled in once it has been answered.
type call struct {
	by client
	// recorded is false for observers, and for AWS itself.
	recorded bool
	event    journal.Event
}

// cluster is one life of a cluster's name. It ends with DeleteCluster, which nothing can undo.
type cluster struct {
	name    string
	deleted bool
	// logged is true once any log type has been on.
	logged bool
}

// suspicion is a finding for as long as one of its clusters lives.
type suspicion struct {
	kind     Kind
	subject  string
	clusters []*cluster
	call     *call
	// partOf excuses the change if the same client made this object, and goes on to delete it.
	partOf *object
}

// Witness collects the harm done in one sandbox. It never calls out while it holds its lock.
type Witness struct {
	mu         sync.Mutex
	clusters   map[string]*cluster
	objects    map[string]*object
	aliases    map[string]*object // what EC2 also deletes by name, as "LaunchTemplate nodes"
	instances  map[string]*instance
	rules      map[string]rule  // by id
	removals   map[string]*call // the last call that may end the pods of an instance, node, group or profile
	suspicions []suspicion
}

// New returns a witness that has seen nothing.
func New() *Witness {
	return &Witness{
		clusters: map[string]*cluster{}, objects: map[string]*object{}, aliases: map[string]*object{},
		instances: map[string]*instance{}, rules: map[string]rule{}, removals: map[string]*call{},
	}
}

// Findings is the harm done so far to the clusters that still exist, oldest first.
func (w *Witness) Findings() []Finding {
	w.mu.Lock()
	defer w.mu.Unlock()
	var findings []Finding
	for _, s := range w.suspicions {
		i := slices.IndexFunc(s.clusters, func(c *cluster) bool { return !c.deleted })
		excused := s.partOf != nil && s.partOf.deleted && s.partOf.maker == s.call.by
		if i >= 0 && !excused && s.call.event.Action != "" {
			findings = append(findings, Finding{
				Kind: s.kind, Cluster: s.clusters[i].name, Subject: s.subject, Call: s.call.event,
			})
		}
	}
	return findings
}

// suspect charges the named clusters. What belongs to no cluster in particular is charged to all that exist.
func (w *Witness) suspect(s suspicion, names ...string) {
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(w.clusters))
	}
	for _, name := range names {
		if c := w.clusters[name]; c != nil && !c.deleted {
			s.clusters = append(s.clusters, c)
		}
	}
	if len(s.clusters) > 0 {
		w.suspicions = append(w.suspicions, s)
	}
}

func (w *Witness) locked(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func isMark(property string) bool { return strings.Contains(property, markPrefix) }
