package preflight

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

func neededActions(t *testing.T, s scenario) []string {
	request := s.request(t)
	request.AWS = fakeaws.Session(t, nil)
	return actionsOf(neededPermissions(request, s.facts(t).live))
}

// everything uses each feature, and differs in each with the edition.
func everything(edition int) object {
	name := []string{"one", "two"}[edition]
	return object{
		"version": []string{"1.33", "1.34"}[edition], "publicAccessCidrs": list{name}, "encryptionConfigKeyArn": name,
		"iam": object{"permissionsBoundary": name}, "createOidcProvider": true, "karpenter": object{"enabled": true},
		"logGroup":           object{"retentionInDays": 1 + edition, "kmsKeyArn": name},
		"securityGroupRules": object{"r": object{}},
		"identityProvider":   object{"clientId": name},
		"accessEntries":      object{"e": object{"username": name}},
		"addons":             object{spec.EBSDriver: object{"addonVersion": name}},
		"nodeGroups": object{
			"g": object{"efa": true, "amiId": name},
			"s": object{"type": "selfManaged", "amiId": name, "warmPool": object{"enabled": true}},
		},
		"fargateProfiles": object{"p": object{}},
		"capabilities":    object{"c": object{"type": "KRO", "roleArn": name}},
		"hybridNodes":     object{"nodeCidrs": list{name}},
	}
}

func TestTheNeededPermissionsAreThoseOfTheShippedPolicy(t *testing.T) {
	var granted []string
	for _, file := range []string{"deployer-policy.json", "deployer-policy-optional.json"} {
		text, err := os.ReadFile("../../../docs/" + file)
		require.NoError(t, err)
		var shipped struct{ Statement []struct{ Action []string } }
		require.NoError(t, json.Unmarshal(text, &shipped))
		for _, statement := range shipped.Statement {
			granted = append(granted, statement.Action...)
		}
	}
	asked := slices.Concat(
		neededActions(t, given(everything(0))), neededActions(t, given(everything(1)).after(everything(0))))
	for _, step := range spec.RotationStep("").Values() {
		rotating := object{"certificateAuthorityRotation": step}
		asked = append(asked, neededActions(t, given(rotating).after(object{}))...)
	}
	assert.Subset(t, granted, asked)

	const (
		onlyForChecks = `ec2:DescribeImages ec2:DescribeInstanceTypeOfferings ec2:DescribeInstanceTypes
			ec2:DescribeCapacityReservations ec2:DescribeKeyPairs
			ec2:DescribeNatGateways ec2:DescribeRouteTables ec2:DescribeVpcAttribute ec2:DescribeVpcEndpoints
			ec2:DescribeVpcs eks:DescribeAddonConfiguration eks:DescribeAddonVersions eks:DescribeClusterVersions
			eks:ListAccessPolicies eks:ListInsights iam:GetPolicy iam:GetUser iam:SimulatePrincipalPolicy
			eks:DescribeInsightsRefresh eks:ListUpdates eks:StartInsightsRefresh
			servicequotas:GetServiceQuota ssm:GetParameter ec2:DescribeTransitGatewayVpcAttachments
			elasticloadbalancing:DescribeInstanceHealth elasticloadbalancing:DescribeTargetHealth`
		byWhatIsLive = `ec2:DeleteVolume ec2:DescribeInstanceAttribute ec2:DescribeVpcEndpointServiceConfigurations
			ec2:RevokeSecurityGroupEgress ec2:RevokeSecurityGroupIngress ec2:UpdateSecurityGroupRuleDescriptionsEgress
			ec2:UpdateSecurityGroupRuleDescriptionsIngress eks:ListPodIdentityAssociations
			eks:UpdatePodIdentityAssociation elasticloadbalancing:DescribeLoadBalancerAttributes
			events:ListTargetsByRule events:UntagResource iam:AddRoleToInstanceProfile iam:DeleteRolePermissionsBoundary
			iam:GetInstanceProfile iam:UpdateAssumeRolePolicy logs:DeleteRetentionPolicy logs:DisassociateKmsKey
			sqs:GetQueueAttributes autoscaling:DeleteWarmPool autoscaling:ResumeProcesses eks:CancelUpdate`
		byAKeysOwnPolicy = `kms:CreateGrant kms:DescribeKey`
		byTheCommandLine = `ec2:DescribeDhcpOptions ec2:DescribeNetworkAcls eks:DescribeInsight eks:ListAccessEntries`
	)
	notAsked := strings.Fields(onlyForChecks + " " + byWhatIsLive + " " + byAKeysOwnPolicy + " " + byTheCommandLine)
	assert.Empty(t, slices.DeleteFunc(granted, func(action string) bool {
		return slices.Contains(asked, action) || slices.Contains(notAsked, action)
	}), "add these to neededPermissions, or to a list above")
}

func TestOnlyWhatTheProgramUsesIsNeeded(t *testing.T) {
	plain := neededActions(t, given(nil))
	assert.Subset(t, plain, []string{"eks:CreateCluster", "iam:CreateRole", "eks:DeleteNodegroup"})
	for _, unused := range []string{"sqs:", "logs:", "Fargate", "OpenID", "Update", "PlacementGroup"} {
		assert.NotContains(t, strings.ReplaceAll(strings.Join(plain, " "), "ListFargateProfiles", ""), unused)
	}
	ownRoles := neededActions(t, group(object{"nodeRoleArn": roleOfNodes}).and("serviceRoleArn", roleOfPods))
	assert.Contains(t, ownRoles, "iam:PassRole")
	assert.NotContains(t, ownRoles, "iam:CreateRole")
	assert.NotContains(t, strings.Join(neededActions(t, unchanged(everything(0))), " "), ":Create")
}

// simulated runs the rule against a simulator that gives each result to edit, and gives the warning and the calls.
func simulated(
	t *testing.T, mixes bool, edit func(action, resource string, r *iamtypes.EvaluationResult),
) (string, int) {
	calls := 0
	request := given(object{"name": "prod"}).request(t)
	request.AWS = fakeaws.Session(t, func(input any) any {
		in, isSimulation := input.(*iam.SimulatePrincipalPolicyInput)
		if !isSimulation {
			return &iam.GetRoleOutput{Role: &iamtypes.Role{}}
		}
		if calls++; !mixes && len(in.ResourceArns) > 1 {
			return fakeaws.Error("InvalidInput", "require different authorization information")
		}
		out, resources := &iam.SimulatePrincipalPolicyOutput{}, in.ResourceArns
		if resources == nil {
			resources = []string{"*"}
		}
		for _, action := range in.ActionNames {
			for _, resource := range resources {
				result := iamtypes.EvaluationResult{
					EvalActionName: &action, EvalResourceName: &resource, EvalDecision: "allowed",
				}
				edit(action, resource, &result)
				out.EvaluationResults = append(out.EvaluationResults, result)
			}
		}
		return out
	})
	c := &factCollector{Request: request}
	c.startPermissionLookups(t.Context())
	require.NoError(t, c.lookups.Wait())
	r := &ruleContext{facts: &c.facts, Request: request}
	checkPermissions(r)
	assert.Empty(t, r.problems)
	if len(r.warnings) == 0 {
		return "", calls
	}
	return r.warnings[0].Reason, calls
}

func TestLackingPermissions(t *testing.T) {
	type result = iamtypes.EvaluationResult
	deny := func(denied func(action, resource string) bool, missingKeys ...string) func(string, string, *result) {
		return func(action, resource string, r *result) {
			if denied(action, resource) {
				r.EvalDecision, r.MissingContextValues = "implicitDeny", missingKeys
			}
		}
	}
	only := func(actions ...string) func(string, string) bool {
		return func(action, _ string) bool { return slices.Contains(actions, action) }
	}
	byOrganization := func(prefix string) func(string, string, *result) {
		return func(action, _ string, r *result) {
			if strings.HasPrefix(action, prefix) {
				r.EvalDecision, r.OrganizationsDecisionDetail = "implicitDeny", &iamtypes.OrganizationsDecisionDetail{}
			}
		}
	}
	for name, c := range map[string]struct {
		edit func(string, string, *result)
		says string
	}{
		"an administrator": {deny(only()), ""},
		"two actions": {deny(only("eks:CreateNodegroup", "iam:DeleteRole")),
			"lacks eks:CreateNodegroup to deploy this; and iam:DeleteRole to destroy this"},
		"a grant on our resources alone": {deny(func(action, resource string) bool {
			return slices.Contains([]string{"iam:CreateRole", "eks:DeleteAddon"}, action) &&
				!strings.Contains(resource, "/prod")
		}), ""},
		"a denial on roles alone": {deny(func(action, resource string) bool {
			return action == "iam:PassRole" && resource != "*"
		}), "lacks iam:PassRole to"},
		"a condition that we may meet":      {deny(only("ec2:RunInstances"), "aws:RequestTag/team"), ""},
		"another service's condition":       {deny(only("ec2:RunInstances"), "iam:PolicyARN"), "ec2:RunInstances"},
		"a boundary that is not given":      {deny(only("iam:CreateRole"), "iam:PermissionsBoundary"), "an iam.path"},
		"a service-linked role that exists": {deny(only(createServiceLinkedRole)), ""},
		"an organisation's denial":          {byOrganization("ec2:Run"), "Your organisation's policy"},
		"its denial of what works":          {byOrganization("e"), ""},
	} {
		for _, mixes := range []bool{true, false} {
			warning, calls := simulated(t, mixes, c.edit)
			assert.Contains(t, warning, c.says, name)
			assert.Equal(t, c.says == "", warning == "", "%s: %s", name, warning)
			assert.Equal(t, mixes, calls == 2, name)
		}
	}
}
