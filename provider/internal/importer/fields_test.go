package importer

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
)

// notShown has the fields of AWS's answers that no program shows, by the reason.
var notShown = map[string]string{
	"it names or dates the object, or AWS derives it": `
		AccessEntry.AccessEntryArn AccessEntry.ClusterName AccessEntry.CreatedAt AccessEntry.ModifiedAt
		Addon.AddonArn Addon.ClusterName Addon.CreatedAt Addon.ModifiedAt Addon.MarketplaceInformation Addon.Owner
		Addon.Publisher ArgoCdAwsIdcConfigResponse.IdcManagedApplicationArn ArgoCdConfigResponse.ServerUrl
		AssociatedAccessPolicy.AssociatedAt AssociatedAccessPolicy.ModifiedAt
		Capability.Arn Capability.ClusterName Capability.CreatedAt Capability.ModifiedAt Capability.Version
		Cluster.CertificateAuthority Cluster.ClientRequestToken Cluster.CreatedAt Cluster.Endpoint Cluster.Id
		Cluster.Identity Cluster.PlatformVersion KubernetesNetworkConfigResponse.ServiceIpv6Cidr
		VpcConfigResponse.ClusterSecurityGroupId VpcConfigResponse.VpcId
		FargateProfile.ClusterName FargateProfile.CreatedAt FargateProfile.FargateProfileArn
		LaunchTemplateSpecification.Name Nodegroup.ClusterName Nodegroup.CreatedAt Nodegroup.ModifiedAt
		Nodegroup.NodegroupArn Nodegroup.Resources
		OidcIdentityProviderConfig.ClusterName OidcIdentityProviderConfig.IdentityProviderConfigArn
		PodIdentityAssociation.ClusterName PodIdentityAssociation.CreatedAt PodIdentityAssociation.ExternalId
		PodIdentityAssociation.ModifiedAt
		autoscaling.AutoScalingGroup.AutoScalingGroupARN autoscaling.AutoScalingGroup.AvailabilityZoneIds
		autoscaling.AutoScalingGroup.AvailabilityZones autoscaling.AutoScalingGroup.Context
		autoscaling.AutoScalingGroup.Operator autoscaling.AutoScalingGroup.PredictedCapacity
		autoscaling.AutoScalingGroup.WarmPoolSize`,
	"adoption keeps it, and an upgrade or an autoscaler must be free to move it": `
		Addon.AddonVersion Nodegroup.ReleaseVersion NodegroupScalingConfig.DesiredSize
		autoscaling.AutoScalingGroup.DesiredCapacity`,
	"adoption keeps it, and nothing replaces its object": `
		AccessEntry.Tags Capability.Tags OidcIdentityProviderConfig.Tags PodIdentityAssociation.Tags`,
	"it mattered only at creation, has one possible value, or follows Auto Mode": `
		AccessConfigResponse.BootstrapClusterCreatorAdminPermissions Capability.DeletePropagationPolicy
		EncryptionConfig.Resources Cluster.StorageConfig ElasticLoadBalancing.Enabled`,
	"health is for doctor": `
		Addon.Health Capability.Health Cluster.Health FargateProfile.Health Nodegroup.Health`,
	"Observe refuses a cluster by it": `Cluster.ConnectorConfig Cluster.Status`,
	"preflight.ReadSelfManagedGroup makes an input or a refusal of it": `
		autoscaling.AutoScalingGroup.AvailabilityZoneImpairmentPolicy autoscaling.AutoScalingGroup.CreatedTime
		autoscaling.AutoScalingGroup.DesiredCapacityType autoscaling.AutoScalingGroup.LaunchConfigurationName
		autoscaling.AutoScalingGroup.LaunchTemplate autoscaling.AutoScalingGroup.MaxSize
		autoscaling.AutoScalingGroup.MinSize autoscaling.AutoScalingGroup.Status
		autoscaling.AutoScalingGroup.VPCZoneIdentifier`,
}

// TestEveryFieldOfAWSIsShownOrListed fails when a new SDK has a field that nobody has looked at. A field is shown if a
// fixture's program changes without it. Of a launch template, settingsWithNoInput names all by itself.
func TestEveryFieldOfAWSIsShownOrListed(t *testing.T) {
	shown := map[string]bool{}
	for _, name := range []string{"usual", "rare"} {
		live := fixture(t, name)
		whole := printed(t, live, TypeScript)
		eachSetField(reflect.ValueOf(&live), func(name string, field reflect.Value) {
			saved := reflect.ValueOf(field.Interface())
			field.SetZero()
			defer field.Set(saved)
			defer func() { shown[name] = recover() != nil || shown[name] }() // AWS always gives what is so relied on.
			shown[name] = shown[name] || printed(t, live, TypeScript) != whole
		})
	}
	missing := map[string]bool{}
	for _, answer := range []any{
		types.Cluster{}, types.Nodegroup{}, types.FargateProfile{}, types.Addon{}, types.AccessEntry{},
		types.AssociatedAccessPolicy{}, types.PodIdentityAssociation{}, types.OidcIdentityProviderConfig{},
		types.Capability{}, asgtypes.AutoScalingGroup{},
	} {
		findMissing(reflect.TypeOf(answer), shown, missing)
	}
	for reason, names := range notShown {
		for name := range strings.FieldsSeq(names) {
			assert.True(t, missing[name], "%s is listed as %q, but is shown, or is no longer in the SDK", name, reason)
			delete(missing, name)
		}
	}
	assert.Empty(t, slices.Sorted(maps.Keys(missing)), "print these, comment on them, or list them with a reason")
}

func fieldName(of reflect.Type, field reflect.StructField) string {
	if strings.Contains(of.PkgPath(), "/autoscaling/") {
		return "autoscaling." + of.Name() + "." + field.Name
	} else if strings.Contains(of.PkgPath(), "/eks/") {
		return of.Name() + "." + field.Name
	}
	return ""
}

func eachSetField(v reflect.Value, visit func(name string, field reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		eachSetField(v.Elem(), visit)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			eachSetField(item, visit)
		}
	case reflect.Struct:
		for field, inner := range v.Fields() {
			if !field.IsExported() || inner.IsZero() {
				continue
			}
			if name := fieldName(v.Type(), field); name != "" {
				visit(name, inner)
			}
			eachSetField(inner, visit)
		}
	}
}

// findMissing looks below a field of EKS that is shown. Auto Scaling's are each named as a whole.
func findMissing(of reflect.Type, shown, missing map[string]bool) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice}, of.Kind()) {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return
	}
	for field := range of.Fields() {
		switch name := fieldName(of, field); {
		case !field.IsExported():
		case !shown[name]:
			missing[name] = true
		case !strings.HasPrefix(name, "autoscaling."):
			findMissing(field.Type, shown, missing)
		}
	}
}
