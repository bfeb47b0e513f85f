package doctor

import (
	"cmp"
	"slices"
	"strings"
)

// Report is one look at a cluster. Its JSON is public: a field may be added, and none changes.
type Report struct {
	Cluster string `json:"cluster"`
	Region  string `json:"region"`
	Version string `json:"version"`
	// Findings are what is broken, or blocks the next upgrade.
	Findings []Finding `json:"findings"`
	// Remarks are worth knowing, and can be true of a healthy cluster.
	Remarks []Finding `json:"remarks"`
	Unseen  []Unseen  `json:"unseen"`
	// TimedOut says that the whole timeout passed while AWS had yet to answer, so no findings is no clean bill.
	TimedOut bool `json:"-"`
}

// Finding is one cause, however many things it affects.
type Finding struct {
	Area   Area   `json:"area"`
	Check  Check  `json:"check"`
	Object string `json:"object"`
	Cause  string `json:"cause"`
	Fix    string `json:"fix"`
	// Affects has the symptoms.
	Affects []string `json:"affects"`
}

// Unseen is something that could not be checked.
type Unseen struct {
	What   []string `json:"what"`
	Reason string   `json:"reason"`
	// Needs is the permission or the access that would show it, if any would.
	Needs string `json:"needs"`
}

// Area is a part of a report.
type Area string

// The areas.
const (
	areaCluster   Area = "cluster"
	areaNodes     Area = "nodes"
	areaAddons    Area = "add-ons"
	areaWorkloads Area = "workloads"
	areaUpgrade   Area = "upgrade"
	areaDestroy   Area = "destroy"
)

// areas are in the order of a report, in which causes come before what follows from them.
var areas = []Area{areaCluster, areaNodes, areaAddons, areaWorkloads, areaUpgrade, areaDestroy}

// Check names a kind of finding. Scripts hold these, so one never changes. What a rule of preflight finds has that
// rule's id.
type Check string

// The checks. docs/doctor.md says what each finds.
const (
	checkAddonHealth        Check = "addon-health"
	checkAddonRole          Check = "addon-role"
	checkAddonVersion       Check = "addon-version"
	checkAmazonLinux2       Check = "amazon-linux-2"
	checkAPIServer          Check = "api-server"
	checkAPIService         Check = "api-service"
	checkAuthority          Check = "certificate-authority"
	checkBudget             Check = "budget"
	checkCapability         Check = "capability"
	checkClusterHealth      Check = "cluster-health"
	checkClusterRole        Check = "cluster-role"
	checkClusterTag         Check = "cluster-tag"
	checkCNI                Check = "cni"
	checkComputeHealth      Check = "compute-health"
	checkDeletionProtection Check = "deletion-protection"
	checkDHCPOptions        Check = "dhcp-options"
	checkEgressAddress      Check = "node-egress-address"
	checkFreeAddresses      Check = "free-addresses"
	checkInsight            Check = "insight"
	checkLaunch             Check = "launch"
	checkLeftover           Check = "leftover"
	checkNamespace          Check = "namespace"
	checkNetworkACL         Check = "network-acl"
	checkNodeAccess         Check = "node-access"
	checkNodeImage          Check = "node-image"
	checkNodeRole           Check = "node-role"
	checkNotJoined          Check = "not-joined"
	checkNotReady           Check = "not-ready"
	checkPods               Check = "pods"
	checkRouteOut           Check = "route-out"
	checkSecurityGroup      Check = "security-group"
	checkSubnet             Check = "subnet"
	checkSupport            Check = "support"
	checkUserData           Check = "user-data"
	checkVersionSkew        Check = "version-skew"
	checkWebhook            Check = "webhook"
)

func (a Area) finding(check Check, object, cause, fix string, affects ...string) Finding {
	return Finding{Area: a, Check: check, Object: object, Cause: cause, Fix: fix, Affects: affects}
}

// explained is for a text of the provider's, which is a cause and, as its last sentence, the fix.
func (a Area) explained(check Check, object, text string) Finding {
	cause, fix := text, ""
	if at := strings.LastIndex(text, ". "); at >= 0 {
		cause, fix = text[:at], text[at+2:]
	}
	if _, id, hasID := strings.Cut(object, " "); hasID && strings.HasPrefix(cause, id+" ") {
		cause = "it" + strings.TrimPrefix(cause, id)
	}
	return a.finding(check, object, cause, fix)
}

func (r *Report) find(f Finding)   { r.Findings = merged(r.Findings, f) }
func (r *Report) remark(f Finding) { r.Remarks = merged(r.Remarks, f) }

// findIf makes a finding of what is otherwise only a remark.
func (r *Report) findIf(broken bool, f Finding) {
	if broken {
		r.find(f)
	} else {
		r.remark(f)
	}
}

// merged adds only the symptoms of a cause that is there already.
func merged(list []Finding, f Finding) []Finding {
	f.Cause, f.Fix = strings.TrimSuffix(f.Cause, "."), strings.TrimSuffix(f.Fix, ".")
	at := slices.IndexFunc(list, func(other Finding) bool {
		return other.Check == f.Check && other.Object == f.Object && other.Cause == f.Cause
	})
	symptoms := f.Affects
	if at < 0 {
		f.Affects = []string{}
		at, list = len(list), append(list, f)
	}
	list[at].Affects = withNew(list[at].Affects, symptoms...)
	return list
}

// blame makes a symptom of the findings that are its cause, and reports whether there is one.
func (r *Report) blame(symptom string, isCause func(Finding) bool) (found bool) {
	for i, f := range r.Findings {
		if isCause(f) {
			r.Findings[i].Affects, found = withNew(f.Affects, symptom), true
		}
	}
	return found
}

func (r *Report) miss(what, reason, needs string) {
	at := slices.IndexFunc(r.Unseen, func(u Unseen) bool { return u.Reason == reason && u.Needs == needs })
	if at < 0 {
		at, r.Unseen = len(r.Unseen), append(r.Unseen, Unseen{Reason: reason, Needs: needs})
	}
	r.Unseen[at].What = withNew(r.Unseen[at].What, what)
}

// sort gives the same report for the same cluster, in whatever order the answers came.
func (r *Report) sort() {
	for _, list := range [][]Finding{r.Findings, r.Remarks} {
		slices.SortStableFunc(list, func(a, b Finding) int {
			return cmp.Or(cmp.Compare(slices.Index(areas, a.Area), slices.Index(areas, b.Area)),
				cmp.Compare(a.Check, b.Check), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Cause, b.Cause))
		})
	}
	for _, unseen := range r.Unseen {
		slices.Sort(unseen.What)
	}
	slices.SortFunc(r.Unseen, func(a, b Unseen) int {
		return cmp.Or(slices.Compare(a.What, b.What), cmp.Compare(a.Reason, b.Reason))
	})
}

// withNew adds the values that are neither empty nor there.
func withNew[T comparable](list []T, values ...T) []T {
	var empty T
	for _, value := range values {
		if value != empty && !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}
