package doctor

import (
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

var errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`user "a" cannot list`))

func (w *world) refuse(resource string, err error) {
	w.Intercept = func(call fakekube.Call) error {
		if resource == "" || call.Resource == resource {
			return err
		}
		return nil
	}
}

func (w *world) makeCallerAdmin() {
	w.answerWith(&eks.ListAssociatedAccessPoliciesOutput{AssociatedAccessPolicies: []ekstypes.AssociatedAccessPolicy{{
		PolicyArn: new("policy/AmazonEKSClusterAdminPolicy"), AccessScope: &ekstypes.AccessScope{Type: "cluster"},
	}}})
}

func TestTheControlPlane(t *testing.T) {
	unauthorized := apierrors.NewUnauthorized("")
	dropConnections := func(w *world, public bool) {
		w.cluster.Endpoint = fakekube.UnreachableCluster(t, public).Endpoint
		w.cluster.ResourcesVpcConfig.EndpointPublicAccess = public
		w.cluster.ResourcesVpcConfig.EndpointPrivateAccess = true
		w.setUserData(w.nodeConfig())
	}
	tryEach(t, []breakage{
		{name: "failed", apply: func(w *world) { w.cluster.Status = "FAILED" }, finding: "it is FAILED",
			unseen: "FAILED"},
		{name: "being made", apply: func(w *world) { w.cluster.Status = "CREATING" }, remark: "CREATING",
			unseen: "CREATING"},
		{name: "a health issue", finding: "KmsKeyDisabled: off", apply: func(w *world) {
			w.cluster.Health = &ekstypes.ClusterHealth{Issues: []ekstypes.ClusterIssue{{Code: "KmsKeyDisabled",
				Message: new("off")}}}
		}},
		{name: "a role for EC2", apply: func(w *world) { w.cluster.RoleArn = new(nodeRoleArn) },
			finding: `cluster-role\]`},
		{name: "a failed capability", finding: "capability kro: it is CREATE_FAILED", remark: "EKS deletes no cluster",
			apply: func(w *world) {
				listed := []ekstypes.CapabilitySummary{{CapabilityName: new("kro")}}
				w.answerWith(&eks.ListCapabilitiesOutput{Capabilities: listed},
					&eks.DescribeCapabilityOutput{Capability: &ekstypes.Capability{Status: "CREATE_FAILED"}})
			}},
		{name: "open and silent", apply: func(w *world) { dropConnections(w, true) }, finding: "does not answer",
			unseen: "Kubernetes"},
		{name: "private", apply: func(w *world) { dropConnections(w, false) }, unseen: "a run from inside vpc-1"},
		{name: "behind an allowlist", unseen: "192.0.2.0/24", apply: func(w *world) {
			dropConnections(w, true)
			w.cluster.ResourcesVpcConfig.PublicAccessCidrs = []string{"192.0.2.0/24"}
		}},
		{name: "a stranger", unseen: "does not know.*tester", apply: func(w *world) {
			w.refuse("", unauthorized)
			w.answers["ListAssociatedAccessPolicies"] = awsapi.ErrGone
		}},
		{name: "an admin taken for a stranger",
			apply:   func(w *world) { w.refuse("", unauthorized); w.makeCallerAdmin() },
			finding: "401", unseen: "Kubernetes"},
		{name: "an admin who is refused", apply: func(w *world) { w.refuse("", errForbidden); w.makeCallerAdmin() },
			finding: "403", unseen: "Kubernetes"},
		{name: "a viewer who cannot list nodes", unseen: `\[nodes\].*AmazonEKSAdminViewPolicy`, apply: func(w *world) {
			w.refuse("nodes", errForbidden)
			w.answerWith(&eks.ListAssociatedAccessPoliciesOutput{})
		}},
	})
}

func TestAFailedListIsNeverAnEmptyOne(t *testing.T) {
	healthy := newWorld(t)
	healthy.examine(t)
	var breakages []breakage
	for _, operation := range withNew(nil, healthy.calls...)[1:] { // The first describes the cluster.
		breakages = append(breakages, breakage{name: operation, unseen: `(denies the call|cannot be read) \w`,
			apply: func(w *world) { w.answers[operation] = errDenied }})
	}
	for _, resource := range []string{"daemonsets", "deployments", "pods", "namespaces", "poddisruptionbudgets"} {
		breakages = append(breakages, breakage{name: resource, unseen: "does not allow",
			apply: func(w *world) { w.refuse(resource, errForbidden) }})
	}
	tryEach(t, breakages)
}

func TestWhatEndsAnExamination(t *testing.T) {
	for want, apply := range map[string]func(*world){
		"has no cluster prod in region eu-west-1": func(w *world) { w.answers["DescribeCluster"] = awsapi.ErrGone },
		"DescribeCluster, AccessDenied":           func(w *world) { w.answers["DescribeCluster"] = errDenied },
		"Renew your AWS credentials": func(w *world) {
			w.answers["ListAddons"] = fakeaws.Error("ExpiredToken", "")
		},
	} {
		w := newWorld(t)
		apply(w)
		_, err := Examine(t.Context(), fakeaws.Session(t, w.answer), "prod", DefaultTimeout)
		assert.ErrorContains(t, err, want)
	}
}

func TestASlowListOfPodsIsCutShort(t *testing.T) {
	w := newWorld(t)
	w.refuse("pods", apierrors.NewTooManyRequests("", 60))
	result := w.examine(t)
	assert.Regexp(t, `pods[^\]]*\] the answer did not come in time a longer --timeout`, result.Unseen)
	assert.False(t, result.TimedOut)
}

func TestAReportSaysThatAWSDidNotAnswerInTime(t *testing.T) {
	w := newWorld(t)
	w.answers["GetInstanceProfile"] = awsapi.ErrGone // It is asked for again, after a pause.
	session := fakeaws.Session(t, w.answer)
	synctest.Test(t, func(t *testing.T) {
		result, err := Examine(t.Context(), session, "prod", 50*time.Millisecond)
		require.NoError(t, err)
		assert.Regexp(t, `instance profiles[^\]]*\] the answer did not come in time`, result.Unseen)
		assert.True(t, result.TimedOut)
	})
}

func TestTheShapeOfAReport(t *testing.T) {
	w := newWorld(t)
	w.own.Tags, w.instances = nil, w.instances[:1]
	w.cluster.DeletionProtection = new(true)
	text, err := json.Marshal(w.examine(t))
	require.NoError(t, err)
	assert.JSONEq(t, `{"cluster": "prod", "region": "eu-west-1", "version": "1.33", "findings": [], "unseen": [],
		"remarks": [{"area": "destroy", "check": "deletion-protection", "object": "cluster prod", "affects": [],
		"cause": "its deletion protection is on",
		"fix": "To destroy it, first switch that off where the cluster is managed"}]}`, string(text))
}

func (w *world) failInsight(category ekstypes.Category, status ekstypes.InsightStatusValue) {
	w.answerWith(&eks.DescribeInsightOutput{}, &eks.ListInsightsOutput{Insights: []ekstypes.InsightSummary{{
		Id: new("1"), Name: new("APIs"), Category: category, InsightStatus: &ekstypes.InsightStatus{Status: status},
	}}})
}

func TestUpgradesAndDestroys(t *testing.T) {
	oldNode := func(instance, version string) func(*world) {
		return func(w *world) {
			old := node(instance, "True", "")
			old.Status.NodeInfo.KubeletVersion = version
			w.Put(old)
		}
	}
	tryEach(t, []breakage{
		{name: "an error", apply: func(w *world) { w.failInsight("UPGRADE_READINESS", "ERROR") },
			finding: `upgrade insight "APIs"`},
		{name: "a warning", apply: func(w *world) { w.failInsight("UPGRADE_READINESS", "WARNING") }, remark: "WARNING"},
		{name: "no way back", apply: func(w *world) { w.failInsight("ROLLBACK_READINESS", "ERROR") },
			remark: "rollback insight"},
		{name: "a managed group behind", apply: func(w *world) { w.web.Version = new("1.32") },
			finding: "--nodegroup-name web"},
		{name: "a self-managed group behind", apply: oldNode("i-own", "v1.32.0"), finding: "own: its version is 1.32"},
		{name: "another node behind", apply: oldNode("fargate", "v1.31.0"), remark: "version-skew"},
		{name: "another node at the end of the skew", apply: oldNode("fargate", "v1.30.0"),
			finding: "the kubelet of 1 node"},
		{name: "behind the newest version", remark: "version-skew",
			apply: func(w *world) { w.cluster.Version = new("1.34") }},
		{name: "AL2", apply: func(w *world) { w.web.AmiType = "AL2_x86_64" }, finding: "no image for 1.34"},
		{name: "an old add-on", apply: func(w *world) { w.addon.AddonVersion = new("v1.0.0") },
			finding: "v1.0.0 for Kubernetes 1.33"},
		{name: "a full subnet of the control plane", finding: "subnet subnet-1: .*EKS needs 6", apply: func(w *world) {
			w.subnet.AvailableIpAddressCount, w.web.Status, w.own.Status = new(int32(1)), "DELETING",
				new("Delete in progress")
		}},
		{name: "a foreign rule", remark: `sg-cluster: rules of other groups.*sg-db \(db\)`, apply: func(w *world) {
			w.groups = append(w.groups,
				ec2types.SecurityGroup{GroupId: new("sg-db"), GroupName: new("db"),
					IpPermissions: allFrom("sg-cluster")})
		}},
		{name: "a protected group", apply: func(w *world) { w.own.DeletionProtection = "prevent-all-deletion" },
			remark: `deletion-protection\] self-managed node group own`},
	})
}
