package roll

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
)

// group is what AWS and Kubernetes say of a self-managed node group at one moment.
type group struct {
	size   compute.Size
	launch launch
	// instances are those that count towards the desired size.
	instances []instance
	// warmPool is nil if there is none. outdatedWarmed counts its instances that a launch must not be served from.
	warmPool       *warmPoolSize
	outdatedWarmed int
	// rebalances is false while AZRebalance is suspended.
	rebalances bool
}

// launch is what a group launches.
type launch struct {
	// version is the launch template's.
	version string
	// types are those of the mixed instances policy, with spaces between. It is empty where the template has the type.
	types string
}

// made reports whether the instance may have come from it.
func (l launch) made(i instance) bool {
	return i.version == l.version && (l.types == "" || slices.Contains(strings.Fields(l.types), i.instanceType))
}

// warmPoolSize is a warm pool's MinSize and MaxGroupPreparedCapacity. The zero value keeps the pool empty.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_PutWarmPool.html
type warmPoolSize struct{ min, maxPrepared int32 }

// instance is one of a group's, with its node.
type instance struct {
	id, zone, version, instanceType string
	// outdated means that its version differs in content from the goal's, or that its type has been dropped.
	outdated  bool
	inService bool
	// node is empty until it joins. notReady says why it takes no pods, and is empty if it does.
	node, notReady string

	// protected is Auto Scaling's scale-in protection.
	protected bool
	// hold is nil unless the roll keeps autoscalers from removing the node.
	hold *hold
	// spared means that somebody else wants it kept, or is removing it.
	spared bool
	// cordoned means by a drain of ours, and drained that this run has emptied it.
	cordoned, drained bool
	// stranded means that one of its pods has a volume which no other node can attach, until a new one is Ready.
	stranded bool
}

func (i instance) ready() bool { return i.notReady == "" }

// protectedByRoll is false for protection that was there before.
func (i instance) protectedByRoll() bool { return i.protected && i.hold != nil && !i.hold.WasProtected }

// unfilled is how many instances Auto Scaling has yet to launch. It is negative while it wants fewer than it has.
func (g group) unfilled() int32 { return g.size.Desired - int32(len(g.instances)) }

func (g group) has(wanted func(instance) bool) bool { return slices.ContainsFunc(g.instances, wanted) }

func (g group) those(wanted func(instance) bool) []instance { return filter(g.instances, wanted) }

func (g group) count(wanted func(instance) bool) int32 { return int32(len(g.those(wanted))) }

func filter(instances []instance, wanted func(instance) bool) []instance {
	return slices.DeleteFunc(slices.Clone(instances), func(i instance) bool { return !wanted(i) })
}

// pick chooses so many of the candidates to go. It takes first those that are half gone or serve nothing, then the
// preferred, if any, and otherwise those of the fullest zone, so that Auto Scaling finds nothing to rebalance.
func (g group) pick(candidates []instance, count int32, preferred func(instance) bool) (picked []instance) {
	isPreferred := func(i instance) bool { return preferred != nil && preferred(i) }
	inZone := g.countByZone()
	candidates = slices.Clone(candidates)
	for int32(len(picked)) < count && len(candidates) > 0 {
		first := slices.MinFunc(candidates, func(a, b instance) int {
			return cmp.Or(
				trueFirst(a.drained, b.drained),
				trueFirst(!a.stranded, !b.stranded),
				trueFirst(a.cordoned, b.cordoned),
				trueFirst(a.node == "", b.node == ""),
				trueFirst(!a.ready(), !b.ready()),
				trueFirst(!a.spared, !b.spared),
				trueFirst(isPreferred(a), isPreferred(b)),
				cmp.Compare(inZone[b.zone], inZone[a.zone]),
				cmp.Compare(a.id, b.id))
		})
		picked = append(picked, first)
		inZone[first.zone]--
		candidates = filter(candidates, func(i instance) bool { return i.id != first.id })
	}
	return picked
}

// pickToReplace prefers the zones with the fewest new nodes, since Auto Scaling launches a successor where a node has
// gone. Going by the fullest zone would leave the last old nodes all in one, and cost a further wave to even that out.
// It prefers no zone's only node.
func (g group) pickToReplace(old []instance, count int32) (picked []instance) {
	fresh := group{instances: g.those(func(i instance) bool { return !i.outdated })}.countByZone()
	for int32(len(picked)) < count && len(old) > 0 {
		inZone := g.countByZone()
		hasPeer := func(i instance) bool { return inZone[i.zone] > 1 }
		fewest := math.MaxInt
		for _, i := range filter(old, hasPeer) {
			fewest = min(fewest, fresh[i.zone])
		}
		first := g.pick(old, 1, func(i instance) bool { return hasPeer(i) && fresh[i.zone] == fewest })[0]
		picked = append(picked, first)
		fresh[first.zone]++
		isOther := func(i instance) bool { return i.id != first.id }
		old, g.instances = filter(old, isOther), g.those(isOther)
	}
	return picked
}

func (g group) countByZone() map[string]int {
	counts := map[string]int{}
	for _, i := range g.instances {
		counts[i.zone]++
	}
	return counts
}

// staysBalancedWithout reports whether the instance can be one of so many extra that go, and leave its zone at most one
// short of any other. What has yet to be launched goes to the emptiest zones.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/auto-scaling-benefits.html#AutoScalingBehavior.InstanceUsage
func (g group) staysBalancedWithout(going instance, extra, zones int32) bool {
	byZone := g.countByZone()
	counts := []int{byZone[going.zone] - 1}
	delete(byZone, going.zone)
	counts = slices.AppendSeq(counts, maps.Values(byZone))
	counts = append(counts, make([]int, max(int(zones)-len(counts), 0))...)
	for range g.unfilled() {
		counts[slices.Index(counts, slices.Min(counts))]++
	}
	for range extra - 1 {
		counts[slices.Index(counts, slices.Max(counts))]--
	}
	return slices.Max(counts)-counts[0] <= 1
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func idsOf(instances []instance) (ids []string) {
	for _, i := range instances {
		ids = append(ids, i.id)
	}
	return ids
}
