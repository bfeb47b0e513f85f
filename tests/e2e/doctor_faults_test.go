package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

// faultsThatDoctorNames are in the order in which one cluster can take them. Each runs with its fault set, and leaves
// the cluster healthy once that is cleared.
var faultsThatDoctorNames = []struct {
	fault fault.Fault
	test  func(patient, *testing.T)
}{
	{fault.APIUnreachable, patient.testUnreachableAPI},
	{fault.APIUnauthorized, func(p patient, t *testing.T) { p.finds(t, `^\[api-server\].*401`) }},
	{fault.APIForbidden, func(p patient, t *testing.T) { p.finds(t, `^\[api-server\].*403`) }},
	{fault.ExpiredCredentials, patient.testExpiredCredentials},
	{fault.NodeLaunchFailure, patient.testFailedLaunches},
	{fault.InsufficientCapacity, patient.testInsufficientCapacity},
	{fault.StuckAddon, patient.testStuckAddon},
	{fault.NodegroupDeleteFailed, patient.testFailedDeletion},
	{fault.ClusterCreateFailed, patient.testFailedCluster},
	{fault.FailedCapability, patient.testFailedCapability},
	{fault.PendingNATGateway, func(p patient, t *testing.T) { p.finds(t, `^\[route-out\] NAT gateway nat-.*pending`) }},
	{fault.DeprecatedAPIs, patient.testDeprecatedAPIs},
	{fault.FailedDistribution, patient.testFailedDistribution},
	{fault.BadRelease, patient.testBadRelease},
}

// faultsThatBreakNoCluster says why, and what the doctor must tell while it finds nothing.
var faultsThatBreakNoCluster = map[fault.Fault]struct{ why, tells string }{
	fault.Throttle:           {why: "calls are retried"},
	fault.RateLimit:          {why: "calls are retried"},
	fault.ServerErrors:       {why: "calls are retried"},
	fault.StaleReads:         {why: "only the caller sees them"},
	fault.HiddenUpdate:       {why: "it holds off one write for some minutes"},
	fault.NewAPIs:            {why: "it blocks only a rollback"},
	fault.SupportEnds:        {"the version still works", "standard support for Kubernetes 1.33 ends"},
	fault.NewReleases:        {why: "nothing has to take them"},
	fault.AddonBuilds:        {why: "nothing has to take them"},
	fault.OrganizationDenies: {"it hides routes from the caller", "ec2:DescribeRouteTables"},
	fault.SharedVPC:          {"it hides the owner's network", "belongs to another account"},
	fault.EgressProxy:        {why: "it adds a way out"},
	fault.InsideVPC:          {why: "it adds a way in"},
	fault.SpotInterruption:   {why: "Auto Scaling replaces the instance"},
}

func TestEveryFaultIsNamedByTheDoctorOrBreaksNoCluster(t *testing.T) {
	var listed []string
	for _, named := range faultsThatDoctorNames {
		listed = append(listed, string(named.fault))
	}
	for name, harmless := range faultsThatBreakNoCluster {
		assert.NotEmpty(t, harmless.why)
		listed = append(listed, string(name))
	}
	catalogue := slices.DeleteFunc(fault.Names(), func(name string) bool {
		return strings.HasPrefix(name, "off.") || strings.HasPrefix(name, "latency.")
	})
	assert.ElementsMatch(t, catalogue, listed)
}

func TestDoctorNamesEveryFault(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startForDoctor(t, nil)
	p := asPatient(t, madeByAWSCLI(t, account, "legacy", "API_AND_CONFIG_MAP"))
	for _, name := range slices.Sorted(maps.Keys(faultsThatBreakNoCluster)) {
		t.Run(string(name), func(t *testing.T) {
			require.NoError(t, account.SetFault(string(name), ""))
			defer account.ClearFault(string(name))
			result := p.examine(t)
			assert.Empty(t, linesOfFindings(result.Findings))
			assert.Contains(t, result.remarks()+result.unseen(), faultsThatBreakNoCluster[name].tells)
		})
	}
	for _, named := range faultsThatDoctorNames {
		t.Run(string(named.fault), func(t *testing.T) {
			require.NoError(t, account.SetFault(string(named.fault), ""))
			defer account.ClearFault(string(named.fault))
			named.test(p, t)
			account.ClearFault(string(named.fault))
			p.finds(t)
		})
	}
}

func (p patient) testUnreachableAPI(t *testing.T) {
	p.usualTimeout = true
	for _, mode := range []string{"hang", "reset"} {
		require.NoError(t, p.account.SetFault(string(fault.APIUnreachable), mode))
		began := time.Now()
		result := p.finds(t, `^\[api-server\].*the endpoint does not answer`)
		assert.Less(t, time.Since(began), 10*time.Second)
		assert.Contains(t, result.unseen(), "everything in Kubernetes")
	}
	p.account.ClearFault(string(fault.APIUnreachable))
	p.setEndpoint(t, types.VpcConfigRequest{EndpointPublicAccess: new(false), EndpointPrivateAccess: new(true)})
	assert.Contains(t, p.finds(t).unseen(), "the endpoint is private")
	p.setEndpoint(t, types.VpcConfigRequest{EndpointPublicAccess: new(true), EndpointPrivateAccess: new(false)})
}

func (p patient) awaitUpdate(t *testing.T, update *types.Update, nodeGroup *string) {
	t.Helper()
	harness.Eventually(t, "the update", func() bool {
		input := &eks.DescribeUpdateInput{Name: &p.name, UpdateId: update.Id, NodegroupName: nodeGroup}
		return must(p.account.EKS.DescribeUpdate(t.Context(), input))(t).Update.Status != types.UpdateStatusInProgress
	})
}

func (p patient) setEndpoint(t *testing.T, to types.VpcConfigRequest) {
	t.Helper()
	input := &eks.UpdateClusterConfigInput{Name: &p.name, ResourcesVpcConfig: &to}
	p.awaitUpdate(t, must(p.account.EKS.UpdateClusterConfig(t.Context(), input))(t).Update, nil)
}

func (p patient) testExpiredCredentials(t *testing.T) {
	exit := p.account.Eksready(t, p.reader, "doctor", "--cluster", p.name)
	assert.Equal(t, 2, exit.Status)
	assert.Contains(t, exit.Output, "ExpiredToken")
}

// addGroup does not wait. It gives a function that deletes the group, and waits for that.
func (p patient) addGroup(t *testing.T, name string, edit func(*eks.CreateNodegroupInput)) (remove func()) {
	t.Helper()
	one := new(int32(1))
	input := &eks.CreateNodegroupInput{
		ClusterName: &p.name, NodegroupName: &name, NodeRole: new(roleArnOf(p.name + "-nodes")),
		Subnets:       p.account.Network().Private[:1],
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: one, DesiredSize: one, MaxSize: one},
	}
	edit(input)
	must(p.account.EKS.CreateNodegroup(t.Context(), input))(t)
	return func() {
		p.deleteGroup(t, name)
		harness.Eventually(t, name+" to go", func() bool {
			return !slices.Contains(nodeGroupNames(t, p.account, p.name),
				name)
		})
	}
}

func roleArnOf(name string) string { return "arn:aws:iam::123456789012:role/" + name }

func (p patient) deleteGroup(t *testing.T, name string) {
	input := &eks.DeleteNodegroupInput{ClusterName: &p.name, NodegroupName: &name}
	must(p.account.EKS.DeleteNodegroup(t.Context(), input))(t)
}

func asItIs(*eks.CreateNodegroupInput) {}

func (p patient) testFailedLaunches(t *testing.T) {
	defer p.addGroup(t, "more", asItIs)()
	defer p.addScalingGroup(t, p.soundNodes(t, "quota"))()
	p.finds(t,
		`^\[compute-health\] node group more: it is CREATE_FAILED \(AsgInstanceLaunchFailures.*quota.*make it again`,
		`^\[launch\] self-managed node group quota: .*vCPU limit.*Service Quotas`)
}

func (p patient) testInsufficientCapacity(t *testing.T) {
	defer p.addScalingGroup(t, p.soundNodes(t, "scarce"))()
	p.finds(t, `^\[launch\] self-managed node group scarce: .*capacity.*more instance types`)
}

func (p patient) testStuckAddon(t *testing.T) {
	must(p.account.EKS.CreateAddon(t.Context(),
		&eks.CreateAddonInput{ClusterName: &p.name, AddonName: new("coredns"), ResolveConflicts: "OVERWRITE"}))(t)
	p.finds(t, `^\[addon-health\] add-on coredns: it has been CREATING`)
}

func (p patient) testFailedDeletion(t *testing.T) {
	defer p.addGroup(t, "going", asItIs)()
	awaitActive(t, p.account, p.name, "Nodegroup", "going")
	p.deleteGroup(t, "going")
	p.finds(t, `^\[compute-health\] node group going: it is DELETE_FAILED \(Ec2SecurityGroupDeletionFailure.*again`)
}

func (p patient) testFailedCluster(t *testing.T) {
	must(p.account.EKS.CreateCluster(t.Context(), &eks.CreateClusterInput{
		Name: new("failed"), RoleArn: new(roleArnOf(p.name + "-cluster")),
		ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: p.account.Network().Private},
	}))(t)
	p.name = "failed"
	p.finds(t, `^\[cluster-health\] cluster failed: it is FAILED`)
}

func (p patient) testFailedCapability(t *testing.T) {
	role := roleByHand(t, p.account, "kro", "capabilities.eks")
	p.aws(t, `aws iam update-assume-role-policy --role-name kro --policy-document '%s'`, strings.Replace(
		trustPolicy("capabilities.eks.amazonaws.com"), `"sts:AssumeRole"`, `["sts:AssumeRole", "sts:TagSession"]`, 1))
	must(p.account.EKS.CreateCapability(t.Context(), &eks.CreateCapabilityInput{
		ClusterName: &p.name, CapabilityName: new("kro"), Type: "KRO", RoleArn: &role,
		DeletePropagationPolicy: "RETAIN",
	}))(t)
	p.finds(t, `^\[capability\] capability kro: it is CREATE_FAILED \(ClusterUnreachable`)
	must(p.account.EKS.DeleteCapability(t.Context(),
		&eks.DeleteCapabilityInput{ClusterName: &p.name, CapabilityName: new("kro")}))(t)
}

func (p patient) testDeprecatedAPIs(t *testing.T) {
	refresh := func() {
		must(p.account.EKS.StartInsightsRefresh(t.Context(), &eks.StartInsightsRefreshInput{ClusterName: &p.name}))(t)
	}
	refresh()
	p.finds(t, `^\[insight\] upgrade insight "Deprecated APIs removed in Kubernetes v1.34": it is ERROR`)
	p.account.ClearFault(string(fault.DeprecatedAPIs))
	refresh()
}

func (p patient) appendAuthority(t *testing.T) (id *string) {
	made := must(p.account.EKS.CreateCertificateAuthority(t.Context(),
		&eks.CreateCertificateAuthorityInput{ClusterName: &p.name}))(t)
	p.awaitUpdate(t, made.Update, nil)
	return made.CertificateAuthority.Id
}

func (p patient) testFailedDistribution(t *testing.T) {
	id := p.appendAuthority(t)
	p.finds(t, `^\[certificate-authority\] certificate authority `+*id+`: its distribution has FAILED`)
	p.awaitUpdate(t, must(p.account.EKS.DeleteCertificateAuthority(t.Context(),
		&eks.DeleteCertificateAuthorityInput{ClusterName: &p.name, CertificateAuthorityId: id}))(t).Update, nil)
}

func (p patient) testBadRelease(t *testing.T) {
	require.NoError(t, p.account.SetFault(string(fault.NewReleases), ""))
	p.addGroup(t, "newer", asItIs)
	p.apply(t, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: default, name: agent}, spec: {selector:
		{matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}},
		spec: {containers: [{name: a, image: a}]}}}}`)
	p.finds(t, `^\[node-image\] image ami-.*run on those of other images.*DaemonSet default/agent.*CrashLoopBackOff`)
}
