package spec_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line, which is read later, can choose another.
	m.Run()
}

func size(n int32) *int32 { return &n }

func TestScaling(t *testing.T) {
	for name, test := range map[string]struct {
		config            spec.ScalingConfig
		live              *int32
		least, most, size int32
	}{
		"defaults":                    {spec.ScalingConfig{}, nil, 1, 2, 1},
		"max follows min":             {spec.ScalingConfig{MinSize: size(5)}, nil, 5, 5, 5},
		"min follows a size of 0":     {spec.ScalingConfig{DesiredSize: size(0)}, nil, 0, 2, 0},
		"initial size at creation":    {spec.ScalingConfig{InitialSize: size(4), MaxSize: size(9)}, nil, 1, 9, 4},
		"initial size moves no bound": {spec.ScalingConfig{InitialSize: size(4)}, nil, 1, 2, 2},
		"live size beats initial":     {spec.ScalingConfig{InitialSize: size(4), MaxSize: size(9)}, size(7), 1, 9, 7},
		"desired size beats live":     {spec.ScalingConfig{DesiredSize: size(3), MaxSize: size(9)}, size(7), 1, 9, 3},
		"live size is kept in bounds": {spec.ScalingConfig{MaxSize: size(3)}, size(7), 1, 3, 3},
	} {
		least, most := test.config.Bounds()
		assert.Equal(t, []int32{test.least, test.most, test.size}, []int32{least, most, test.config.Size(test.live)}, name)
	}
}

func TestDefaultBoundsAdmitTheSizesThatAreGiven(t *testing.T) {
	sizes := rapid.Ptr(rapid.Int32Range(0, 9), true)
	rapid.Check(t, func(t *rapid.T) {
		config := spec.ScalingConfig{InitialSize: sizes.Draw(t, "initial"), DesiredSize: sizes.Draw(t, "desired")}
		least, most := config.Bounds()
		chosen := config.Size(sizes.Draw(t, "live"))
		assert.True(t, least <= chosen && chosen <= most && most >= 1)
		assert.Equal(t, chosen, config.Size(&chosen), "a second run would resize the group")
		if config.DesiredSize != nil {
			assert.Equal(t, *config.DesiredSize, chosen)
		}
	})
}

func TestEnabledAddons(t *testing.T) {
	const early, late = spec.BeforeCompute, spec.AfterCompute
	fargate := map[string]spec.ClusterFargateProfile{"batch": {}}
	defaults := map[string]spec.Phase{"vpc-cni": early, "kube-proxy": early, "eks-pod-identity-agent": early, "coredns": late}
	for name, test := range map[string]struct {
		cluster spec.Cluster
		want    map[string]spec.Phase
	}{
		"no compute":        {spec.Cluster{}, defaults},
		"Fargate only":      {spec.Cluster{FargateProfiles: fargate}, map[string]spec.Phase{"coredns": late}},
		"Fargate and nodes": {spec.Cluster{FargateProfiles: fargate, NodeGroups: map[string]spec.ClusterNodeGroup{"a": {}}}, defaults},
		"adjusted": {
			spec.Cluster{Addons: map[string]spec.ClusterAddon{"kube-proxy": {Enabled: new(false)}, "vpc-cni": {Phase: late}, "metrics-server": {}}},
			map[string]spec.Phase{"vpc-cni": late, "eks-pod-identity-agent": early, "coredns": late, "metrics-server": late},
		},
	} {
		phases := map[string]spec.Phase{}
		for addon, settings := range test.cluster.EnabledAddons() {
			phases[addon] = settings.Phase
		}
		assert.Equal(t, test.want, phases, name)
	}
}

func TestOnlyComputeThatIsAwaitedGates(t *testing.T) {
	optional := spec.ClusterNodeGroup{NodeGroup: spec.NodeGroup{NodeSettings: spec.NodeSettings{GatesReadiness: new(false)}}}
	assert.False(t, spec.Cluster{}.HasGatingCompute())
	assert.False(t, spec.Cluster{NodeGroups: map[string]spec.ClusterNodeGroup{"gpu": optional}}.HasGatingCompute())
	assert.True(t, spec.Cluster{NodeGroups: map[string]spec.ClusterNodeGroup{"gpu": optional, "system": {}}}.HasGatingCompute())
	assert.True(t, spec.Cluster{FargateProfiles: map[string]spec.ClusterFargateProfile{"batch": {}}}.HasGatingCompute())
}

func TestVersionsAreOrderedByNumber(t *testing.T) {
	assert.Equal(t, []int{9, 34, 19, 0}, []int{spec.Minor("1.9"), spec.Minor("1.34"), spec.Minor("v1.19.2-eksbuild.1"), spec.Minor("")})
	ordered := []string{"nonsense", "v1.9.0-eksbuild.1", "v1.19.0-eksbuild.2", "v1.19.0-eksbuild.10", "v1.19.1-eksbuild.1"}
	rapid.Check(t, func(t *rapid.T) {
		shuffled := rapid.Permutation(ordered).Draw(t, "versions")
		assert.Equal(t, ordered, slices.SortedFunc(slices.Values(shuffled), spec.CompareAddonVersions))
	})
}

func TestRenamedFromNamesAKeyThatIsGoneOnce(t *testing.T) {
	problems := func(renames map[string]string) error {
		groups := map[string]spec.ClusterNodeGroup{}
		for key, former := range renames {
			groups[key] = spec.ClusterNodeGroup{RenamedFrom: former}
		}
		return spec.Cluster{NodeGroups: groups}.RenameProblems().Err()
	}
	assert.NoError(t, problems(map[string]string{"green": "blue", "a": "", "b": ""}))
	assert.ErrorContains(t, problems(map[string]string{"green": "blue", "blue": ""}), "nodeGroups.green.renamedFrom: blue is still a key")
	assert.ErrorContains(t, problems(map[string]string{"a": "blue", "b": "blue"}), "nodeGroups.b.renamedFrom: a is renamed from blue too")
}
