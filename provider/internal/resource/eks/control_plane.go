// Package eks holds the resources of the EKS API other than compute.
package eks

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// ControlPlane is the EKS cluster itself.
var ControlPlane = lifecycle.Custom[controlPlaneArgs, controlPlaneState](lifecycle.Info{
	Name: "ControlPlane", Timeout: time.Hour, UpdateTimeout: 3 * time.Hour,
	Description: "An EKS cluster with access entries only and no self-managed add-ons. No edit replaces it. " +
		"ACTIVE does not mean that its API server answers: put a Barrier after it. Import it by the cluster's name.",
}, controlPlane{})

type controlPlane struct{}

type controlPlaneArgs struct {
	// The cluster's name.
	Name string `json:"name" is:"fixed,identity" form:"name" max:"100"`
	// The Kubernetes version. Defaults to AWS's default. Raising it upgrades in place; a version below the live one
	// rolls back only with allowRollback.
	KubernetesVersion string `json:"kubernetesVersion,omitempty" is:"computed" form:"version"`
	// The role that EKS uses for the cluster. It is required unless the cluster is adopted.
	RoleArn string `json:"roleArn,omitempty" is:"fixed,computed" form:"role"`
	// Subnets of one VPC, in at least two zones, required unless the cluster is adopted. They change in place, within
	// the same zones. A local cluster's are on its Outpost.
	SubnetIDs []string `json:"subnetIds,omitempty" is:"set,computed" form:"subnet" min:"1" max:"64"`
	// Set it to true to take over the existing cluster of this name. Inputs that are left out then keep their live
	// values. Defaults to false. A change replaces nothing.
	Adopt bool `json:"adopt,omitempty"`
	// Whether a destroy of the stack leaves the cluster, as with retainOnDelete. Pulumi does not tell a resource its
	// own options, so say it here; a Cluster does. A WorkloadDrain and a Namespace take the cluster to be going only if
	// it is false, and node groups unless it is true. Defaults to unknown. A change replaces nothing.
	Retained *bool `json:"retained,omitempty"`
	// Set it to true to leave a rollback to a Rollback resource that comes after the add-ons and node groups, as a
	// Cluster does. Until the next update or refresh, the outputs then have no versions. Defaults to false. A change
	// replaces nothing.
	DeferRollback bool `json:"deferRollback,omitempty" is:"relayed"`
	spec.ControlPlaneSettings
	spec.RemoteNetworks
	// Of these settings, the control plane reads volumes and keepTags: before it goes, it tags the volumes that a
	// Sweep may delete. Each setting has a default. A change replaces nothing.
	Teardown spec.ClusterTeardown `json:"teardown,omitzero"`
	// Tags for the cluster. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45"`
}

type controlPlaneState struct {
	controlPlaneArgs
	lifecycle.CommonState
	tuningProgress
	spec.RotationRecord
	// The cluster's ARN.
	Arn string `json:"arn"`
	// The cluster's ARN and creation time, which change only if it is made again.
	ClusterIdentifier string `json:"clusterIdentifier"`
	// The API server's URL.
	Endpoint string `json:"endpoint"`
	// The API server's certificate authority, in base64. During a rotation it holds two.
	CertificateAuthorityData string `json:"certificateAuthorityData" is:"volatile"`
	// The cluster's VPC.
	VpcID string `json:"vpcId"`
	// The security group that EKS made for the cluster.
	ClusterSecurityGroupID string `json:"clusterSecurityGroupId"`
	// The cluster's OIDC issuer, without https://.
	OidcIssuer string `json:"oidcIssuer"`
	// The id by which tokens name a local cluster on an Outpost with EBS, or empty for any other cluster.
	LocalClusterID string `json:"localClusterId"`
	// The range of Services, in the cluster's address family.
	ServiceCidr string `json:"serviceCidr"`
	// EKS's platform version, as of the last upgrade or refresh.
	PlatformVersion string `json:"platformVersion" is:"volatile"`
	// The IAM principal that made or imported the cluster. It is recorded once.
	CreatorArn string `json:"creatorArn"`
}

func (s *controlPlaneState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:                    op,
		State:                 &s.CommonState,
		What:                  "cluster " + s.Name,
		ID:                    s.Name,
		Tag:                   op.AWS.TagEKS,
		Operations:            awsapi.ClusterOperations(s.Name),
		NeverReusePredecessor: true,
		ExtraProviderTags:     retainedTags(s.Retained),
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			cluster, err := op.AWS.Cluster(ctx, s.Name, s.ClusterIdentifier)
			if err != nil {
				return awsapi.ObjectStatus{}, err
			}
			return awsapi.ClusterStatus(cluster), nil
		},
	}
}

func retainedTags(retained *bool) ownership.Tags {
	if retained == nil {
		return ownership.Tags{ownership.RetainedTag: ""}
	}
	return ownership.Tags{ownership.RetainedTag: strconv.FormatBool(*retained)}
}

func (controlPlane) AdoptsExisting(args controlPlaneArgs) bool { return args.Adopt }

func (controlPlane) Validate(op *lifecycle.Op, args controlPlaneArgs) (problems prop.Problems) {
	problems = slices.Concat(remoteNetworkProblems(op, args), args.Problems(),
		args.OutpostProblems(), rollbackProblems(args))
	if args.Adopt || !op.Known(prop.Adopt) {
		return problems
	}
	if len(args.SubnetIDs) == 1 && args.Outpost == nil {
		problems.Add(prop.SubnetIDs, "EKS needs two zones. Add a subnet of another zone")
	}
	if args.Outpost.UsesEBS() && args.EndpointPublicAccess == nil && op.Known(prop.EndpointPublicAccess) {
		problems.Add(prop.EndpointPublicAccess, "%s has no public endpoint. Set it to false", spec.LocalClusterOnEBS)
	}
	if args.RoleArn == "" && op.Known(prop.RoleArn) {
		problems.Add(prop.RoleArn, "is required")
	}
	if len(args.SubnetIDs) == 0 && op.Known(prop.SubnetIDs) {
		problems.Add(prop.SubnetIDs, "is required")
	}
	return problems
}

func (c controlPlane) Create(ctx context.Context, op *lifecycle.Op, s *controlPlaneState) (err error) {
	if s.CreatorArn, err = op.AWS.Principal(ctx); err != nil {
		return err
	}
	want := s.controlPlaneArgs
	if s.Adopt {
		if found, err := s.object(op).AdoptForeign(ctx); !found {
			return cmp.Or(err, prop.Adopt.Errorf("there is no cluster %s in %s", s.Name, op.AWS.Region))
		}
		return c.Update(ctx, op, s, want)
	}
	if claim := s.object(op).ClaimOfFailedObject(ctx); claim != "" {
		failed := *s
		failed.Claim = claim
		if err := c.Delete(ctx, op, &failed); err != nil {
			return err
		}
	}
	err = s.object(op).CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		out, err := op.AWS.EKS.CreateCluster(ctx, createClusterInput(want, tags))
		if err == nil {
			s.Arn = aws.ToString(out.Cluster.Arn)
		}
		return err
	}, s.RoleArn)
	if err != nil {
		return err
	}
	return c.Update(ctx, op, s, want)
}

func createClusterInput(args controlPlaneArgs, tags map[string]string) *eks.CreateClusterInput {
	mode := cmp.Or(args.AuthenticationMode, spec.EntriesOnly)
	input := &eks.CreateClusterInput{
		Name:    &args.Name,
		RoleArn: &args.RoleArn,
		Version: awsapi.NilIfZero(args.KubernetesVersion),
		Tags:    tags,
		ResourcesVpcConfig: &types.VpcConfigRequest{
			SubnetIds:              args.SubnetIDs,
			SecurityGroupIds:       nilIfEmpty(args.SecurityGroupIDs),
			PublicAccessCidrs:      publicCidrs(args.Endpoint),
			EndpointPublicAccess:   args.EndpointPublicAccess,
			EndpointPrivateAccess:  args.EndpointPrivateAccess,
			ControlPlaneEgressMode: types.ControlPlaneEgressModeType(args.EgressMode),
		},
		// The creator gets an ordinary entry instead, which can be changed later.
		AccessConfig: &types.CreateAccessConfigRequest{
			AuthenticationMode:                      types.AuthenticationMode(mode),
			BootstrapClusterCreatorAdminPermissions: new(false),
		},
		BootstrapSelfManagedAddons: new(false),
		DeletionProtection:         awsapi.NilIfZero(aws.ToBool(args.DeletionProtection)),
		Logging:                    logging(args.EnabledClusterLogTypes, nil),
		KubernetesNetworkConfig: &types.KubernetesNetworkConfigRequest{
			IpFamily:        types.IpFamily(args.IPFamily),
			ServiceIpv4Cidr: awsapi.NilIfZero(args.ServiceRange),
		},
		EncryptionConfig:    encryption(args.EncryptionConfigKeyArn),
		RemoteNetworkConfig: remoteNetworkRequest(spec.RemoteNetworks{}, args.RemoteNetworks),
	}
	if args.UpgradePolicy != nil {
		support := types.SupportType(args.UpgradePolicy.SupportType)
		input.UpgradePolicy = &types.UpgradePolicyRequest{SupportType: support}
	}
	if auto := awsapi.OrZero(args.AutoMode); auto.Enabled {
		switches := autoModeSwitches(auto)
		input.ComputeConfig = switches.ComputeConfig
		input.StorageConfig = switches.StorageConfig
		input.KubernetesNetworkConfig.ElasticLoadBalancing = switches.KubernetesNetworkConfig.ElasticLoadBalancing
	}
	setTuning(input, args.ControlPlaneTuning)
	setOutpost(input, args.Outpost)
	return input
}

func (s *controlPlaneState) observe(cluster *types.Cluster) {
	network := cluster.ResourcesVpcConfig
	s.Arn = aws.ToString(cluster.Arn)
	s.ClusterIdentifier = awsapi.ClusterIdentifier(cluster)
	s.Endpoint = aws.ToString(cluster.Endpoint)
	s.KubernetesVersion = aws.ToString(cluster.Version)
	s.RoleArn = aws.ToString(cluster.RoleArn)
	s.VpcID = aws.ToString(network.VpcId)
	s.ClusterSecurityGroupID = aws.ToString(network.ClusterSecurityGroupId)
	s.SubnetIDs = network.SubnetIds
	s.DeletionProtection = new(aws.ToBool(cluster.DeletionProtection))
	s.EnabledClusterLogTypes = enabledLogs(cluster)
	s.EndpointPublicAccess = &network.EndpointPublicAccess
	s.EndpointPrivateAccess = &network.EndpointPrivateAccess
	s.AuthenticationMode = awsapi.AuthenticationMode(cluster)
	s.EncryptionConfigKeyArn = awsapi.EncryptionKey(cluster)
	s.SecurityGroupIDs = additionalSecurityGroups(network, s.SecurityGroupIDs)
	s.IPFamily, s.ServiceRange = awsapi.IPFamilyAndServiceCIDR(cluster)
	support := spec.SupportType(awsapi.OrZero(cluster.UpgradePolicy).SupportType)
	s.UpgradePolicy = &spec.UpgradePolicy{SupportType: cmp.Or(support, "EXTENDED")}
	if live := awsapi.AutoMode(cluster); s.AutoMode != nil && !sameAutoMode(*s.AutoMode, live) {
		if s.AutoMode.ManageGatewayAPICRDs == nil {
			live.ManageGatewayAPICRDs = nil
		}
		s.AutoMode = &live
	}
	followsLiveCidrs := network.EndpointPublicAccess || s.PublicAccessCidrs == nil
	if followsLiveCidrs && !sameCidrs(s.PublicAccessCidrs, network.PublicAccessCidrs) {
		s.PublicAccessCidrs = network.PublicAccessCidrs
	}
	s.observeBundle(awsapi.TrustBundle(cluster))
	s.OidcIssuer = awsapi.OidcIssuer(cluster)
	s.ServiceCidr = awsapi.ServiceCIDR(cluster)
	s.EgressMode = awsapi.EgressMode(cluster)
	s.observeOutpost(cluster)
}

func (controlPlane) Import(id string, s *controlPlaneState) error {
	s.Name = id
	s.PublicAccessCidrs = []string{spec.AnyIPv4CIDR}
	return nil
}

func (controlPlane) Read(ctx context.Context, op *lifecycle.Op, s *controlPlaneState) error {
	cluster, err := op.AWS.Cluster(ctx, s.Name, s.ClusterIdentifier)
	if err != nil {
		return err
	}
	s.warnOfRotation(ctx, op, cluster)
	s.observe(cluster)
	s.refreshRemoteNetworks(op, cluster)
	s.PlatformVersion = aws.ToString(cluster.PlatformVersion)
	s.readTuning(cluster, op.Importing)
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, cluster.Tags, s.Tags)
	if len(s.ClusterSecurityGroupTags) > 0 {
		tags, err := s.clusterSecurityGroupTags(ctx, op)
		if err != nil {
			return err
		}
		s.ClusterSecurityGroupTags = ownership.FilterByKeys(tags, s.ClusterSecurityGroupTags)
	}
	if s.CreatorArn == "" { // An import.
		if live := awsapi.AutoMode(cluster); live.Enabled {
			s.AutoMode = &live
		}
		s.CreatorArn, err = op.AWS.Principal(ctx)
	}
	return err
}

func (controlPlane) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *controlPlaneState) (bool, error) {
	return s.object(op).NeedsRecreate(ctx)
}

func (controlPlane) Delete(ctx context.Context, op *lifecycle.Op, s *controlPlaneState) error {
	settings, err := op.TeardownSettings(s.Teardown)
	if err != nil {
		return err
	}
	if err := s.cancelOwnRollback(ctx, op); err != nil {
		return err
	}
	volumesTagged := false
	return s.object(op).Remove(ctx, func(ctx context.Context, _ awsapi.ObjectStatus) error {
		if !volumesTagged && settings.Volumes == spec.Delete {
			cluster, err := op.AWS.Cluster(ctx, s.Name, s.ClusterIdentifier)
			if err != nil {
				return err
			}
			if err := sweep.TagDeletableVolumes(ctx, op.AWS, cluster, settings); err != nil {
				return err
			}
			volumesTagged = true
		}
		return sweep.DeleteCluster(ctx, op.AWS, s.Name, op.Stack(), settings)
	})
}

// DeleteOrphanCluster deletes a cluster that is in no state, as its Delete would.
func DeleteOrphanCluster(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) error {
	var s controlPlaneState
	s.Name = *cluster.Name
	s.ClusterIdentifier = awsapi.ClusterIdentifier(cluster)
	s.Claim = ownership.HolderOf(cluster.Tags).Claim
	return controlPlane{}.Delete(ctx, op, &s)
}
