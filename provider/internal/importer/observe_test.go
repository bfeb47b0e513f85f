package importer

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

// These stand for refusals among the answers.
const (
	denied  = "AccessDeniedException"
	gone    = "ResourceNotFoundException"
	invalid = "InvalidRequestException"
	// busyOnce goes before an answer that each URL gives only from its second call on.
	busyOnce = "429, then "
)

func scalingGroup(name, inside string) string {
	return "<member><AutoScalingGroupName>" + name + "</AutoScalingGroupName>" + inside + "</member>"
}

// answers are by the path below the cluster's, by the action, or by the path in Kubernetes.
func answers() map[string]string {
	tagged := func(key string) string {
		return "<Tags><member><Key>" + key + "</Key><Value>owned</Value></member></Tags>"
	}
	return map[string]string{
		"/node-groups": `{"nodegroups": ["web", "deleted"]}`, "/node-groups/deleted": gone,
		"/node-groups/web": `{"nodegroup": {"nodegroupName": "web", "launchTemplate": {"id": "lt-1", "version": "1"},
			"resources": {"autoScalingGroups": [{"name": "eks-web"}]}}}`,
		"/fargate-profiles": `{"fargateProfileNames": ["jobs"]}`, "/fargate-profiles/jobs": `{"fargateProfile": {}}`,
		"/addons": `{"addons": ["coredns"]}`, "/addons/coredns": `{"addon": {}}`,
		"/access-entries": `{"accessEntries": ["ci"]}`, "/access-entries/ci": `{"accessEntry": {}}`,
		"/access-entries/ci/access-policies": `{"associatedAccessPolicies": [{}]}`,
		"/pod-identity-associations":         `{"associations": [{"associationArn": "x/a-1"}]}`,
		"/pod-identity-associations/a-1":     `{"association": {}}`,
		"/capabilities":                      `{"capabilities": [{"capabilityName": "kro"}]}`,
		"/capabilities/kro":                  `{"capability": {}}`,
		"/identity-provider-configs":         `{}`,
		"GetOpenIDConnectProvider":           "<R><GetOpenIDConnectProviderResult/></R>",
		"DescribeInstances":                  "<R/>",
		"DescribeLaunchTemplateVersions": "<R><launchTemplateVersionSet><item><launchTemplateData>" +
			"<keyName>ops</keyName></launchTemplateData></item></launchTemplateVersionSet></R>",
		"DescribeAutoScalingGroups": "<R><DescribeAutoScalingGroupsResult><AutoScalingGroups>" +
			scalingGroup("by-node", "<Instances><member><InstanceId>i-1</InstanceId></member></Instances>") +
			scalingGroup("by-tag", tagged("kubernetes.io/cluster/prod")) +
			scalingGroup("of-another", tagged("kubernetes.io/cluster/prod-2")+
				"<LaunchTemplate><LaunchTemplateId>lt-1</LaunchTemplateId></LaunchTemplate>") +
			scalingGroup("eks-web", tagged(managedGroupTag)) +
			"</AutoScalingGroups></DescribeAutoScalingGroupsResult></R>",
		"/api/v1/nodes": `{"items": [{"spec": {"providerID": "aws:///a/i-1"}}]}`,
		"/api/v1/namespaces/kube-system/configmaps/aws-auth": `{"data": {}}`,
		"/apis/apps/v1/namespaces/kube-system/daemonsets":    `{"items": [{"metadata": {"name": "aws-node"}}]}`,
		"/apis/apps/v1/namespaces/kube-system/deployments":   `{"items": [{"metadata": {"name": "coredns"}}]}`,
	}
}

func observe(t *testing.T, changed map[string]string) (Observed, error) {
	all := answers()
	var failed sync.Map
	serve := func(w http.ResponseWriter, r *http.Request) {
		action := r.FormValue("Action")
		assert.Regexp(t, "^(GET$|Describe|Get)", cmp.Or(action, r.Method), "it only reads")
		answer, known := all[cmp.Or(action, strings.TrimPrefix(r.URL.Path, "/clusters/prod"))]
		assert.True(t, known, "%s %s", r.URL, action)
		w.Header().Set("Content-Type", "application/json")
		if rest, flaps := strings.CutPrefix(answer, busyOnce); flaps {
			if _, again := failed.LoadOrStore(r.URL.String(), true); !again {
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			answer = rest
		}
		if status := map[string]int{denied: 403, gone: 404, invalid: 400}[answer]; status != 0 {
			w.Header().Set("X-Amzn-Errortype", answer)
			w.WriteHeader(status)
			answer = fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d,
				"message": "you cannot do that"}`, status)
		}
		fmt.Fprint(w, answer)
	}
	api := httptest.NewTLSServer(http.HandlerFunc(serve))
	t.Cleanup(api.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	all[""] = fmt.Sprintf(`{"cluster": {"name": "prod", "status": "ACTIVE", "resourcesVpcConfig": {"vpcId": "vpc-1"},
		"accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"}, "identity": {"oidc": {"issuer": "https://i/1"}},
		"endpoint": %q, "certificateAuthority": {"data": %q}}}`, api.URL, base64.StdEncoding.EncodeToString(authority))
	maps.Copy(all, changed)
	stub.AWS(t, serve)
	session, err := awsapi.Connect(t.Context(), spec.Settings{})
	require.NoError(t, err)
	return Observe(t.Context(), session, "prod")
}

func TestObserveReadsEverything(t *testing.T) {
	live, err := observe(t, nil)
	require.NoError(t, err)
	assert.Empty(t, live.Unread)
	require.Len(t, live.NodeGroups, 1)
	assert.Equal(t, "ops", *live.NodeGroups[0].Template.KeyName)
	assert.Equal(t, "eks-web", live.NodeGroups[0].AutoScalingGroup.Name())
	require.Len(t, live.SelfManaged, 2)
	assert.Equal(t, []string{"by-node", "by-tag"}, []string{live.SelfManaged[0].name(), live.SelfManaged[1].name()})
	assert.Contains(t, live.SelfManaged[0].Refusal, "launch configuration")
	assert.Equal(t, []int{1, 1, 1, 1, 1}, []int{
		len(live.FargateProfiles), len(live.Addons), len(live.AccessEntries[0].Policies), len(live.Associations),
		len(live.Capabilities),
	})
	assert.Equal(t, "arn:aws:iam::"+stub.Account+":oidc-provider/i/1", live.OIDCProviderArn)
	assert.Equal(t, []string{"aws-node", "coredns"}, live.Workloads)
	assert.NotNil(t, live.AwsAuth)
}

func TestADeniedReadIsNeverAnEmptyList(t *testing.T) {
	for call, subject := range map[string]Subject{
		"/node-groups": nodeGroups, "/node-groups/web": nodeGroups, "/addons/coredns": addons,
		"/fargate-profiles": fargateProfiles, "/access-entries/ci/access-policies": accessEntries,
		"/pod-identity-associations": associations, "/capabilities": capabilities,
		"/identity-provider-configs": identityProvider, "/api/v1/nodes": nodes,
		"/api/v1/namespaces/kube-system/configmaps/aws-auth": awsAuth,
		"/apis/apps/v1/namespaces/kube-system/deployments":   workloads,
	} {
		live, err := observe(t, map[string]string{call: denied})
		require.NoError(t, err, call)
		assert.Len(t, live.Unread, 1, call)
		assert.Contains(t, live.Unread[subject], "denied the call", call)
	}
}

func TestABusyAPIServerIsAskedAgain(t *testing.T) {
	changed := map[string]string{}
	for path, answer := range answers() {
		if strings.HasPrefix(path, "/api") {
			changed[path] = busyOnce + answer
		}
	}
	live, err := observe(t, changed)
	require.NoError(t, err)
	assert.Empty(t, live.Unread)
	assert.Len(t, live.Nodes, 1)
	assert.Equal(t, []string{"aws-node", "coredns"}, live.Workloads)
}

func TestWhatObserveFailsOn(t *testing.T) {
	for says, changed := range map[string]map[string]string{
		"there is no cluster prod in eu-west-1":        {"": gone},
		"reading cluster prod":                         {"": denied},
		"is CREATING":                                  {"": `{"cluster": {"status": "CREATING"}}`},
		"only registered":                              {"": `{"cluster": {"connectorConfig": {}}}`},
		"reading the add-ons of cluster prod":          {"/addons": invalid},
		"reading the Fargate profiles of cluster prod": {"/fargate-profiles/jobs": invalid},
	} {
		_, err := observe(t, changed)
		assert.ErrorContains(t, err, says)
	}
}
