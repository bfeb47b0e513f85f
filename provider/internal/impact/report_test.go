package impact

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

func group(name string) compute.Ref { return compute.Ref{Kind: compute.ManagedNodeGroup{}, Name: name} }

func node(name, label, value string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label: value}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///a/i-" + name},
	}
}

func pod(name, app, node string, edits ...func(*corev1.Pod)) *corev1.Pod {
	made := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, edit := range edits {
		edit(made)
	}
	return made
}

func budget(name, app string, needed, healthy int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		},
		Status: policyv1.PodDisruptionBudgetStatus{
			DesiredHealthy: needed, CurrentHealthy: healthy, DisruptionsAllowed: max(healthy-needed, 0),
		},
	}
}

func volume(name string, phase corev1.PersistentVolumePhase, source corev1.PersistentVolumeSource) runtime.Object {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: source, ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: name},
		},
		Status: corev1.PersistentVolumeStatus{Phase: phase},
	}
}

func csi(driver string) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver}}
}

// shop has three pods that move on web's two nodes, one on db's, one on Auto Mode's and one on Fargate.
func shop(t *testing.T) *fakekube.Server {
	label := compute.ManagedNodeGroup{}.NodeLabel()
	tolerates := func(seconds *int64) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Tolerations = []corev1.Toleration{{Key: "x", Operator: "Exists", TolerationSeconds: seconds}}
		}
	}
	return fakekube.NewServer(t,
		node("w1", label, "web-1"), node("w2", label, "web-1"), node("d1", label, "db-1"),
		node("a1", autoMode{}.NodeLabel(), "auto"), node("k1", nodePool{}.NodeLabel(), "default"),
		pod("a", "web", "w1", tolerates(nil)), pod("b", "web", "w2", tolerates(new(int64(60)))), pod("c", "web", "w2"),
		pod("d", "db", "d1"), pod("e", "auto", "a1"), pod("k", "elastic", "k1"),
		pod("f", "job", "f1", func(p *corev1.Pod) { p.Labels["eks.amazonaws.com/fargate-profile"] = "jobs" }),
		pod("done", "web", "w1", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }),
		pod("logs", "logs", "w1", func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		}),
		budget("web", "web", 2, 3), budget("db", "db", 1, 1), budget("job", "job", 1, 1),
		volume("data", corev1.VolumeBound, csi(ebsDriver)), volume("old", corev1.VolumeReleased, csi(ebsDriver)),
		volume("auto", corev1.VolumeBound, csi(autoModeDriver)),
		volume("legacy", corev1.VolumeBound,
			corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{}}),
	)
}

func clusterAt(t *testing.T, live *types.Cluster) Cluster {
	return Cluster{Name: "prod", AWS: fakeaws.Session(t, func(input any) any {
		switch input.(type) {
		case *eks.DescribeClusterInput:
			return &eks.DescribeClusterOutput{Cluster: live}
		case *eks.DescribeNodegroupInput:
			size := &types.NodegroupScalingConfig{DesiredSize: new(int32(7))}
			return &eks.DescribeNodegroupOutput{Nodegroup: &types.Nodegroup{ScalingConfig: size}}
		}
		return nil
	})}
}

func planOf(changes ...ComputeChange) Plan {
	plan := Plan{Compute: changes}
	plan.Own(Subject{Compute: group("web-1")}, Owner{Key: "web"})
	plan.Own(Subject{Compute: group("db-1")}, Owner{Key: "db", ForceDelete: true})
	return plan
}

func TestSummary(t *testing.T) {
	cluster := clusterAt(t, shop(t).Cluster())
	web, db, disk := group("web-1"), group("db-1"), []string{"rootVolume"}
	taint := []corev1.Taint{{Key: "x", Effect: corev1.TaintEffectNoExecute}}
	upgrade := planOf(ComputeChange{Ref: db, Action: Roll}, ComputeChange{Ref: AutoModeNodes(), Action: Roll})
	upgrade.Versions = []VersionChange{{"coredns", "v1", ""}, {"", "1.33", "1.34"}, {"", "1.33", "1.34"}}
	for name, test := range map[string]struct {
		plan  Plan
		warns bool
		want  string
	}{
		"causes merge, and a budget elsewhere does not block": {
			planOf(ComputeChange{Ref: web, Action: Roll, Reasons: disk},
				ComputeChange{Ref: web, Action: Roll, Reasons: []string{"image a to b"}, Maybe: true}), false,
			"Rolls web (2 nodes, 3 pods): image a to b, rootVolume|In all: 2 nodes, 3 pods, about 10 minutes",
		},
		"side by side": {
			planOf(ComputeChange{Ref: web, Action: Roll}, ComputeChange{Ref: db, Action: Roll}), true,
			"Rolls db, web (3 nodes, 4 pods)|Blocked by PodDisruptionBudgets that allow no eviction now: " +
				"shop/db (needs 1 healthy, has 1)|In all: 3 nodes, 4 pods, about 10 minutes",
		},
		"one after another": {
			planOf(ComputeChange{Ref: web, Action: Roll},
				ComputeChange{Ref: db, Action: Replace, After: []string{"web-1"}}),
			true, "Rolls web (2 nodes, 3 pods)|Replaces db after web (1 node, 1 pod)|Ends pods by force, past the " +
				"PodDisruptionBudgets shop/db (needs 1 healthy, has 1)|In all: 3 nodes, 4 pods, about 20 minutes",
		},
		"a replacement stands for its removal": {
			planOf(ComputeChange{Ref: web, Action: Remove}, ComputeChange{Ref: web, Action: Replace, Maybe: true}),
			false, "May replace web (up to 2 nodes, up to 3 pods)|" +
				"In all: up to 2 nodes, up to 3 pods, about 7 minutes",
		},
		"the worst pick of a scale-in": {
			planOf(ComputeChange{Ref: web, Action: ScaleIn, Count: 1}), false,
			"Scales in web (1 node, up to 2 pods)|In all: 1 node, up to 2 pods, about 2 minutes",
		},
		"a scale-in by force": {
			planOf(ComputeChange{Ref: db, Action: ScaleIn, Count: 1}), true,
			"Scales in db (1 node, up to 1 pod)|Ends pods by force, past the PodDisruptionBudgets shop/db (needs 1 " +
				"healthy, has 1)|In all: 1 node, up to 1 pod, about 2 minutes",
		},
		"known instances": {
			planOf(ComputeChange{Ref: web, Action: ScaleIn, Instances: []string{"i-w1"}}), false,
			"Scales in web (1 node, 1 pod)|In all: 1 node, 1 pod, about 2 minutes",
		},
		"a taint": {
			planOf(ComputeChange{Ref: web, Action: Evict, Taints: taint, Reasons: []string{"x"}}), true,
			"Evicts pods from web (2 pods, 1 DaemonSet pod): x. No PodDisruptionBudget holds them back|" +
				"In all: 2 pods, 1 DaemonSet pod, about 1 minute",
		},
		"a taint on nodes with no pods": {
			planOf(ComputeChange{Ref: group("empty"), Action: Evict, Taints: taint}), false, "",
		},
		"a profile": {
			planOf(ComputeChange{Ref: compute.ProfileNamed("jobs"), Action: Replace}), true,
			"Replaces Fargate profile jobs (1 pod)|Blocked by PodDisruptionBudgets that allow no eviction now: " +
				"shop/job (needs 1 healthy, has 1)|In all: 1 pod, about 6 minutes",
		},
		"an upgrade": {
			upgrade, true, "Kubernetes 1.33 to 1.34|Add-ons: coredns v1 to a version that is not known yet|" +
				"Rolls Auto Mode's nodes, db (2 nodes, 2 pods)|Blocked by PodDisruptionBudgets that allow " +
				"no eviction now: shop/db (needs 1 healthy, has 1) [upgrade-budgets]|" +
				"In all: 2 nodes, 2 pods, about 20 minutes",
		},
		"add-ons and steps": {
			Plan{Steps: []Step{{"activates the authority", 3 * time.Hour}}, Addons: []AddonChange{
				{Addon: spec.EBSDriver, Removed: true}, {Addon: "vpc-cni", Reasons: []string{"its role"}},
			}}, true,
			"Activates the authority|Restarts the pods of vpc-cni (its role)|Uninstalls aws-ebs-csi-driver|" +
				"Leaves 2 bound claims without the driver ebs.csi.aws.com, so no new pod can mount them: " +
				"shop/data, shop/legacy|In all: about 3.5 hours",
		},
		"Auto Mode goes": {
			planOf(ComputeChange{Ref: AutoModeNodes(), Action: Remove}).WithoutRemovals(), true,
			"Removes Auto Mode's nodes (1 node, 1 pod)|Leaves 1 bound claim without the driver " +
				"ebs.csi.eks.amazonaws.com, so no new pod can mount them: shop/auto|" +
				"In all: 1 node, 1 pod, about 4 minutes",
		},
		"what is retained": {planOf(ComputeChange{Ref: web, Action: Remove}).WithoutRemovals(), false, ""},
	} {
		want := Summary{Warns: test.warns}
		if test.want != "" {
			want.Text = "What this update does:\n  " + strings.ReplaceAll(test.want, "|", "\n  ") + " (an estimate)"
		}
		assert.Equal(t, want, cluster.Summarize(t.Context(), test.plan), name)
	}
}

func TestASummaryListsEachKindOnceAndAnEmptyPlanNone(t *testing.T) {
	server := shop(t)
	var calls []string
	server.Intercept = func(call fakekube.Call) error { calls = append(calls, call.String()); return nil }
	cluster := clusterAt(t, server.Cluster())
	assert.Zero(t, Cluster{}.Summarize(t.Context(), planOf()))
	cluster.Summarize(t.Context(),
		planOf(ComputeChange{Ref: group("web-1"), Action: Roll}, ComputeChange{Ref: group("db-1"), Action: Remove}))
	assert.Equal(t, []string{"list poddisruptionbudgets", "list nodes", "list pods"}, calls)
}

func TestASummarySaysWhatItCouldNotCount(t *testing.T) {
	server := shop(t)
	server.Intercept = func(call fakekube.Call) error {
		if call.Resource == "pods" {
			return errors.New("etcd is down")
		}
		return nil
	}
	cluster := clusterAt(t, server.Cluster())
	plan := planOf(ComputeChange{Ref: group("web-1"), Action: Roll})
	plan.Addons = []AddonChange{{Addon: "aws-efs-csi-driver", Removed: true}}
	summary := cluster.Summarize(t.Context(), plan)
	assert.True(t, summary.Warns)
	assert.Regexp(t, `Rolls web \(7 nodes\)\n.*\n  Could not count the pods .* bound volumes .*etcd is down.*\n`+
		`  In all: 7 nodes, about 40 minutes`, summary.Text)
	cluster.OnlyAWS = true
	assert.Contains(t, cluster.Summarize(t.Context(), plan).Text, "readiness.evidence is aws")
}

func TestThirtyGroupsStayAFewLinesInAnyOrder(t *testing.T) {
	var plan Plan
	for i := range 30 {
		ref, before := group(fmt.Sprintf("g%02d", i)), []string{fmt.Sprintf("g%02d", i-1)}
		plan.Compute = append(plan.Compute,
			ComputeChange{Ref: ref, Action: Roll, Reasons: []string{fmt.Sprint("image ", i)}},
			ComputeChange{Ref: ref, Action: Roll, Reasons: []string{"tags"}, After: before})
	}
	first := summarize(plan, observation{}).Text
	assert.Equal(t, 4, strings.Count(first, "\n"), first)
	for _, change := range plan.Compute {
		assert.Contains(t, first, change.Ref.Name)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		random.Shuffle(len(plan.Compute), func(i, j int) {
			plan.Compute[i], plan.Compute[j] = plan.Compute[j], plan.Compute[i]
		})
		assert.Equal(t, first, summarize(plan, observation{}).Text)
	}
}

func TestRollAfterOrdersTheLinesAndAddsUpTheTimes(t *testing.T) {
	plan := planOf(ComputeChange{Ref: group("db-1"), Action: Roll}, ComputeChange{Ref: group("web-1"), Action: Roll})
	plan.Own(Subject{Compute: group("db-1")}, Owner{Key: "db", RollAfter: []string{"web", "unchanged"}})
	assert.Regexp(t, `(?s)Rolls web \(.*Rolls db after web \(.*about 15 minutes`,
		clusterAt(t, shop(t).Cluster()).Summarize(t.Context(), plan).Text)
}

func TestUpdateConfigShortensARoll(t *testing.T) {
	for limits, waves := range map[spec.UpdateConfig]time.Duration{
		{}: 10, {MaxUnavailable: 3}: 4, {MaxUnavailablePercentage: 50}: 2, {MaxUnavailablePercentage: 1}: 10,
	} {
		m := move{ComputeChange: ComputeChange{Action: Roll}, Owner: Owner{UpdateConfig: limits}, size: 10, sized: true}
		assert.Equal(t, waves*5*time.Minute, m.duration(), limits)
	}
}

func TestABudgetRefusesAsTheEvictionAPIDoes(t *testing.T) {
	type budgets = []*policyv1.PodDisruptionBudget
	ready, notReady := pod("a", "web", ""), pod("a", "web", "", func(p *corev1.Pod) { p.Status.Conditions = nil })
	pending := pod("a", "web", "", func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })
	unmet, lenient := budget("web", "web", 2, 1), budget("web", "web", 2, 1)
	lenient.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	assert.Equal(t, "shop/a and shop/b (they overlap)",
		RefusalOf(ready, budgets{budget("b", "web", 0, 3), budget("a", "web", 0, 3)}))
	assert.Empty(t, RefusalOf(pending, budgets{unmet, lenient}))
	assert.NotEmpty(t, RefusalOf(notReady, budgets{unmet}))
	assert.Empty(t, RefusalOf(notReady, budgets{lenient}))
	assert.NotEmpty(t, RefusalOf(ready, budgets{lenient}))
	assert.Empty(t, RefusalOf(notReady, budgets{budget("web", "web", 2, 2)}))
}

func TestAReporterLeavesWhatIsAnothersToSay(t *testing.T) {
	plan := Plan{
		Compute:  []ComputeChange{{Ref: group("a")}, {Ref: group("b")}},
		Versions: []VersionChange{{Addon: "coredns"}, {}},
		Addons:   []AddonChange{{Addon: "coredns"}},
		Steps:    []Step{{Text: "x"}},
	}
	plan.Own(Subject{}, Owner{Reporter: "cluster"})
	plan.Own(Subject{Compute: group("a")}, Owner{Reporter: "cluster"})
	plan.Own(Subject{Addon: "coredns"}, Owner{Reporter: "cluster"})
	plan.Own(Subject{Compute: group("b")}, Owner{Reporter: "extra"})
	extra := plan.Take("extra")
	assert.Equal(t, Plan{Compute: []ComputeChange{{Ref: group("b")}}, Owners: extra.Owners}, extra)
	cluster := plan.Take("cluster")
	assert.Equal(t, []int{1, 2, 1, 1},
		[]int{len(cluster.Compute), len(cluster.Versions), len(cluster.Addons), len(cluster.Steps)})
	assert.Equal(t, Plan{Owners: map[Subject]Owner{}}, plan)
}

func TestCausesAreNamedByTheProgramsEdits(t *testing.T) {
	unknownGroups := []Cause{{Input: prop.SecurityGroupIDs, Unknown: true}}
	reasons, maybe := Explain(unknownGroups, []Cause{{Input: prop.SecurityGroupRules}, {Input: prop.Labels}})
	assert.Equal(t, []string{"securityGroupRules"}, reasons)
	assert.False(t, maybe)
	reasons, maybe = Explain(unknownGroups, nil)
	assert.Equal(t, []string{"securityGroupIds (not known yet)"}, reasons)
	assert.True(t, maybe)
}
