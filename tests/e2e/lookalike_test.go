package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// A lookAlike turns something of the cluster's into something that only looks so.
type lookAlike struct {
	name  string
	apply func(*rand.Rand, *leftoverMaker)
}

var lookAlikes = []lookAlike{
	{"a similar cluster name", func(r *rand.Rand, p *leftoverMaker) {
		names := []string{
			p.cluster + "-2",
			"x" + p.cluster,
			p.cluster[:len(p.cluster)-1],
			strings.ToUpper(p.cluster),
			p.cluster + "*",
		}
		p.cluster = names[r.IntN(len(names))]
	}},
	{"a shared tag", func(_ *rand.Rand, p *leftoverMaker) { p.extra["kubernetes.io/cluster/"+p.cluster] = "shared" }},
	{"a second owner", func(_ *rand.Rand, p *leftoverMaker) { p.extra["kubernetes.io/cluster/neighbour"] = "owned" }},
	{"a keep tag", func(_ *rand.Rand, p *leftoverMaker) { p.extra["keep"] = "yes" }},
	{"no tags", func(_ *rand.Rand, p *leftoverMaker) { p.untagged = true }},
	{"another region", func(_ *rand.Rand, p *leftoverMaker) { p.testVPC = p.otherRegion }},
	{"another VPC", func(_ *rand.Rand, p *leftoverMaker) { p.testVPC = p.otherVPC }},
}

// lookAlikeSet fills an account with what a sweep for one cluster must spare.
type lookAlikeSet struct {
	maker  leftoverMaker
	random *rand.Rand
	// spared is by the reason for sparing.
	spared map[string]leftover
}

func newLookAlikeSet(t *testing.T, account *harness.Account, cluster string, seed uint64) *lookAlikeSet {
	t.Helper()
	config, network := account.ObserverConfig(), account.Network()
	return &lookAlikeSet{
		maker: leftoverMaker{
			T:           t,
			testVPC:     testVPC{config: config, vpc: network.VPCID, subnets: network.Private},
			otherVPC:    newTestVPC(t, account, config.Region),
			otherRegion: newTestVPC(t, account, "eu-west-1"),
			cluster:     cluster,
		},
		random: rand.New(rand.NewPCG(seed, 0)),
		spared: map[string]leftover{},
	}
}

// fresh makes things that are the cluster's.
func (s *lookAlikeSet) fresh() *leftoverMaker {
	maker := s.maker
	maker.extra = map[string]string{}
	return &maker
}

func (s *lookAlikeSet) spare(why string, p leftover) { s.spared[why+": "+p.id] = p }

// plant makes so many look-alikes of each kind, and one of each thing that a user makes.
func (s *lookAlikeSet) plant(ofEachKind int) {
	for _, kind := range slices.Sorted(maps.Keys(leftoverKinds)) {
		for _, i := range s.random.Perm(len(lookAlikes))[:ofEachKind] {
			if lookAlikes[i].name == "another VPC" && slices.Contains(withoutVPC, kind) {
				continue
			}
			p := s.fresh()
			lookAlikes[i].apply(s.random, p)
			s.spare("a "+kind+" with "+lookAlikes[i].name, leftoverKinds[kind](p))
		}
	}
	s.spare("a Retain volume", s.fresh().volume(nil))
	s.spare("a user's group that says owned", s.fresh().securityGroup("nodes", s.fresh().owned()))
	s.spare("a user's instance that says owned", s.fresh().instance(s.fresh().owned()))
	s.spare("another service's group", s.fresh().securityGroup("GuardDutyManagedSecurityGroup", nil))
}

func (s *lookAlikeSet) assertSpared(t *testing.T, writes harness.History) {
	t.Helper()
	for why, p := range s.spared {
		assert.True(t, p.exists(), "%s was deleted", why)
		assert.Empty(t, writes.Named(p.id), "%s was touched", why)
	}
}

// TestSweepTouchesNoLookAlike needs no cluster: the sweep acts once AWS says that there is none.
func TestSweepTouchesNoLookAlike(t *testing.T) {
	t.Parallel()
	for seed := range uint64(harness.Rounds(2, 20)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			account := harness.Start(t, sandbox.Options{})
			cluster, vpc := fmt.Sprintf("prod%dx", seed), account.Network().VPCID
			set := newLookAlikeSet(t, account, cluster, seed)
			kinds := slices.Sorted(maps.Keys(leftoverKinds))
			for _, kind := range kinds {
				if set.random.IntN(3) == 0 {
					set.spare("the "+kind+" of an earlier cluster of this name", leftoverKinds[kind](set.fresh()))
				}
			}

			stack := account.NewStack(t, program.New(program.Custom("Sweep", "sweep", object{
				"clusterName": cluster,
				"vpcId":       vpc,
				"teardown":    object{"volumes": "delete", "keepTags": object{"keep": "*"}, "timeout": "1m"},
			})))
			stack.Up(t)

			var doomed []leftover
			for _, kind := range kinds {
				doomed = append(doomed, leftoverKinds[kind](set.fresh()))
			}
			set.plant(3)
			set.spare("a protected load balancer", set.fresh().protectedBalancer())

			before := account.History()
			output := stack.Destroy(t)
			writes := account.History().Since(before).Writes()
			for _, p := range doomed {
				assert.False(t, p.exists(), "%s is the cluster's, and is left", p.id)
			}
			set.assertSpared(t, writes)
			require.NotEmpty(t, writes.Named(doomed[0].id), "the journal names what a call is about")
			assert.Contains(t, output, "its deletion protection is on")
			assert.Contains(t, output, vpc+" also holds these")
		})
	}
}
