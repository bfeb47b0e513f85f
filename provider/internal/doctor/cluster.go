package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/authority"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

func (e *examination) object() string { return "cluster " + e.name() }

func (e *examination) judgeCluster() {
	health := awsapi.ClusterStatus(e.cluster)
	about := func(fix string) Finding {
		return areaCluster.finding(checkClusterHealth, e.object(), "it is "+health.String(), fix)
	}
	switch {
	case health.CreateFailed():
		e.find(about("Delete it and make it again, since EKS does not mend a cluster that has failed"))
	case len(health.Issues) > 0:
		e.find(about("Put back what the issue names. EKS can take three hours to notice"))
	case health.Status == awsapi.Deleting:
		e.find(about("Once it is gone, `eksready leftovers` shows what it has left"))
	case health.Status != awsapi.Active:
		e.remark(about("Run this again once it is ACTIVE"))
	}
	if stack := health.Tags[ownership.TeardownTag]; stack != "" && health.Status != awsapi.Deleting {
		e.remark(areaCluster.finding(checkClusterHealth, e.object(), "stack "+stack+" has begun to destroy it",
			"Finish with `pulumi destroy`, or get it back with `pulumi up`"))
	}
	e.judgeClusterRole()
	e.judgeAuthorities()
	for _, name := range slices.Sorted(maps.Keys(e.capabilities)) {
		if health := e.capabilities[name]; readiness.Unhealthy(health) {
			e.find(areaCluster.finding(checkCapability, "capability "+name, "it is "+health.String(), fixOf(health)))
		}
	}
	for _, id := range e.cluster.ResourcesVpcConfig.SubnetIds {
		if _, exists := e.subnets[id]; e.subnets != nil && !exists {
			e.find(areaCluster.finding(checkSubnet, "subnet "+id, "it does not exist",
				"Give the cluster other subnets, with `aws eks update-cluster-config`", e.object()))
		}
	}
}

func (e *examination) judgeClusterRole() {
	r := e.clusterRole
	if r == nil || e.cluster.OutpostConfig != nil {
		return
	}
	broken := func(cause, fix string) {
		e.find(areaCluster.finding(checkClusterRole, r.object(), cause, fix, e.object()))
	}
	if cause, fix := r.whyNotAssumedBy("eks.amazonaws.com"); cause != "" {
		broken(cause, fix)
	} else if r.policies != nil && len(r.policies.PolicyArns)+len(r.policies.InlinePolicies) == 0 {
		broken("it has no policy, so the control plane cannot look after nodes and load balancers",
			"Attach AmazonEKSClusterPolicy")
	}
}

func (e *examination) judgeAuthorities() {
	successor := e.authorities.Newest
	if e.authorities.Phase == authority.Appended &&
		successor.Distribution == ekstypes.CertificateAuthorityDistributionStatusFailed {
		e.find(areaCluster.finding(checkAuthority, "certificate authority "+successor.ID,
			"its distribution has FAILED, so it cannot take over from the present one",
			"Delete it with `aws eks delete-certificate-authority`, and append another"))
	}
}

// judgeAPIServer makes a finding of a failure only if the cluster's own settings do not explain it.
func (e *examination) judgeAPIServer() {
	const everything = "everything in Kubernetes: nodes, pods, namespaces, webhooks and budgets"
	failure, kind := e.apiFailure, kube.FailureKindOf(e.apiFailure)
	broken := func(cause, fix string) {
		e.find(areaCluster.finding(checkAPIServer, "the API server", cause, fix))
		e.miss(everything, "the API server cannot be used", "")
	}
	switch {
	case failure == nil && !slices.Contains([]string{awsapi.Active, "UPDATING"}, string(e.cluster.Status)):
		e.miss(everything, "the cluster is "+string(e.cluster.Status), "")
	case failure == nil:
	case kube.Unreachable(failure) && readiness.PrivateOnly(e.cluster):
		e.miss(everything, "the endpoint is private, and this machine cannot reach it", "a run from inside "+e.vpc())
	case kube.Unreachable(failure) && readiness.HasAllowlist(e.cluster):
		e.miss(everything, fmt.Sprintf("the endpoint does not answer, and publicAccessCidrs (%s) probably shuts out "+
			"this machine", report.JoinFew(e.cluster.ResourcesVpcConfig.PublicAccessCidrs)), "a run from one of those")
	case kind == kube.Unauthorized && !e.callerHasEntry:
		e.miss(everything, "the cluster does not know "+e.caller+" (401)", kubernetesAccess)
	case kind == kube.Unauthorized:
		broken("it refuses the token of "+e.caller+" (401 Unauthorized), who has an access entry",
			"Check this machine's clock. If the role was deleted and made again, make its entry again too. "+
				"A new entry takes some seconds to work")
	case kind == kube.Forbidden:
		broken("it does not let "+e.caller+" list nodes (403 Forbidden), whose access policy allows that",
			"A new policy takes some seconds to work. After that, look for the refusal in the audit log")
	case kind == kube.TLS:
		broken(failure.Error(), "Exempt the endpoint from TLS inspection, with NO_PROXY for instance")
	default:
		broken(failure.Error(), "It is open to every address, so check this machine's way to "+
			aws.ToString(e.cluster.Endpoint)+", and then AWS's health dashboard. A new cluster needs a minute or two")
	}
}

// issueFixes are by the start of the code of a health issue.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_Issue.html
// https://docs.aws.amazon.com/eks/latest/APIReference/API_AddonIssue.html
var issueFixes = []struct{ code, fix string }{
	{"AccessDenied", "Give its role the trust, the permissions and the access to the cluster that it lacks"},
	{"AdmissionRequestDenied", "Mend the webhook that refuses its objects, or exempt them"},
	{"AsgInstanceLaunchFailures", "Raise the quota, or choose other instance types or zones"},
	{"ClusterUnreachable", "See that the API server answers, and that no webhook holds it up"},
	{"ConfigurationConflict", "Update it with `--resolve-conflicts OVERWRITE`, or PRESERVE to keep your edits"},
	{"Ec2LaunchTemplate", "Mend its launch template, and update the group to that version"},
	{"Ec2SecurityGroupDeletionFailure", "Remove the network interfaces and the rules that use its security group"},
	{"Ec2Subnet", "Mend the subnet that the issue names"},
	{"InstanceLimitExceeded", "Raise the account's quota of vCPUs"},
	{"InsufficientFreeAddresses", "Free some addresses, or use larger subnets"},
	{"InsufficientNumberOfReplicas", "Give its pods nodes that they can run on"},
	{"NodeCreationFailure", "Read an instance's log with `aws ec2 get-console-output`"},
}

func fixOf(health awsapi.ObjectStatus) string {
	var steps []string
	for _, known := range issueFixes {
		if slices.ContainsFunc(health.Issues, func(issue string) bool { return strings.HasPrefix(issue, known.code) }) {
			steps = append(steps, known.fix)
		}
	}
	if steps == nil {
		steps = []string{"Mend what the issue names"}
	}
	switch {
	case health.CreateFailed():
		steps = append(steps, "Then delete it, and make it again")
	case health.DeletionBegun():
		steps = append(steps, "Then delete it again")
	}
	return strings.Join(steps, ". ")
}
