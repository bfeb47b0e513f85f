package eks

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Capability is Argo CD, ACK or kro, run by EKS.
var Capability = lifecycle.Custom[capabilityArgs, capabilityState](lifecycle.Info{
	Name: "Capability", Timeout: time.Hour,
	Description: "Argo CD, ACK or kro, which EKS runs outside the cluster. Deleting it keeps its Kubernetes objects, " +
		"and all that they made. Import it by `<cluster name>:<capability name>`.",
}, capability{})

type capability struct{}

type capabilityArgs struct {
	incluster.ClusterRef
	// What it runs.
	Type spec.CapabilityType `json:"type" is:"replaces,identity"`
	// A role that lets capabilities.eks.amazonaws.com assume it and tag the session. EKS gives it an access entry if it
	// has none. It changes in place.
	RoleArn string `json:"roleArn" form:"role"`
	spec.CapabilitySettings
	// Set it to true to take over the cluster's capability of this type, if it has one. Settings that are left out then
	// keep their live values. Defaults to false. A change replaces nothing.
	Adopt bool `json:"adopt,omitempty"`
	// How long it may take to become ACTIVE. A change replaces nothing.
	ReadyTimeout string `json:"readyTimeout,omitempty" form:"duration" default:"20m"`
	// Tags for the capability. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45"`
}

type capabilityState struct {
	capabilityArgs
	lifecycle.CommonState
	owned.ActiveHistory
	// The capability's ARN.
	Arn string `json:"arn"`
	// The version of its software, which EKS chooses and upgrades.
	CapabilityVersion string `json:"capabilityVersion" is:"volatile"`
	// The URL of Argo CD's server, or empty for another type.
	ServerURL string `json:"serverUrl" is:"volatile"`
	// Argo CD's application in IAM Identity Center, or empty for another type.
	IdcManagedApplicationArn string `json:"idcManagedApplicationArn" is:"volatile"`
}

func (capability) Validate(op *lifecycle.Op, args capabilityArgs) prop.Problems {
	return args.Configuration.Problems(args.Type, op.Known)
}

func (s *capabilityState) describe(ctx context.Context, op *lifecycle.Op) (*types.Capability, error) {
	return op.AWS.Capability(ctx, s.ClusterName, s.Name)
}

func (s *capabilityState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:            op,
		State:         &s.CommonState,
		What:          "capability " + s.Name,
		ID:            s.ClusterName + ":" + s.Name,
		Tag:           op.AWS.TagEKS,
		Operations:    awsapi.OperationsIn(s.ClusterName),
		AdoptExisting: s.Adopt,
		ReadyTimeout:  s.ReadyTimeout,
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			live, err := s.describe(ctx, op)
			if err != nil {
				return awsapi.ObjectStatus{}, err
			}
			return awsapi.CapabilityStatus(live), nil
		},
	}
}

// chooseName takes the name of the cluster's capability of this type, if it has one: there cannot be a second.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateCapability.html
func (s *capabilityState) chooseName(ctx context.Context, op *lifecycle.Op) error {
	listed, err := op.AWS.Capabilities(ctx, s.ClusterName)
	if err != nil {
		return err
	}
	for _, other := range listed {
		name := aws.ToString(other.CapabilityName)
		if string(other.Type) != string(s.Type) {
			continue
		} else if s.Name = cmp.Or(s.Name, name); s.Name != name && other.Status != awsapi.Deleting {
			return prop.Name.Errorf("cluster %s has the capability %s of type %s, and can have only one. "+
				"Leave the name out, or delete that one", s.ClusterName, name, s.Type)
		}
	}
	s.Name = cmp.Or(s.Name, s.Type.Lower())
	for _, other := range listed {
		if aws.ToString(other.CapabilityName) == s.Name && string(other.Type) != string(s.Type) {
			return prop.Name.Errorf("%s is the name of the cluster's %s capability. Choose another", s.Name, other.Type)
		}
	}
	return nil
}

func (capability) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *capabilityState) error {
	if err := s.chooseName(ctx, op); err != nil {
		return awsapi.IgnoreDeniedOrGone(err)
	}
	return cmp.Or(s.object(op).CheckNameAvailable(ctx), s.checkFixedSettings(ctx, op, s.capabilityArgs))
}

func (c capability) Create(ctx context.Context, op *lifecycle.Op, s *capabilityState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	if err := c.prepareCreate(ctx, op, s); err != nil {
		return err
	}
	err := s.object(op).CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		if op.ChildOf("Cluster") {
			tags[ownership.MadeForTag] = s.ClusterName
		}
		if grants := ownership.Grants("").With(grantNames(roleGrantsOf(s.Configuration))...); grants != "" {
			tags[ownership.GrantingTag] = string(grants)
		}
		_, err := op.AWS.EKS.CreateCapability(ctx, &eks.CreateCapabilityInput{
			ClusterName:             &s.ClusterName,
			CapabilityName:          &s.Name,
			Type:                    types.CapabilityType(s.Type),
			RoleArn:                 &s.RoleArn,
			Configuration:           configurationRequest(s.Configuration),
			DeletePropagationPolicy: types.CapabilityDeletePropagationPolicy(s.DeletePropagationPolicy),
			Tags:                    tags,
		})
		return err
	})
	if err != nil {
		return err
	}
	return c.Update(ctx, op, s, s.capabilityArgs)
}

// prepareCreate picks the name, deletes the stack's failed capability, and refuses to take over one that could not be
// made to fit.
func (c capability) prepareCreate(ctx context.Context, op *lifecycle.Op, s *capabilityState) error {
	if err := s.chooseName(ctx, op); err != nil {
		return err
	}
	if claim := s.object(op).ClaimOfFailedObject(ctx); claim != "" {
		failed := *s
		failed.Claim = claim
		return c.Delete(ctx, op, &failed)
	}
	return cmp.Or(s.object(op).CheckNameAvailable(ctx), s.checkFixedSettings(ctx, op, s.capabilityArgs))
}

func (capability) Import(id string, s *capabilityState) error {
	s.ReadyTimeout = "20m"
	return s.ParseImportID(id, "capability name", &s.Name)
}

func (s *capabilityState) observe(live *types.Capability) {
	argoCd := awsapi.OrZero(awsapi.OrZero(live.Configuration).ArgoCd)
	s.Arn = aws.ToString(live.Arn)
	s.CapabilityVersion = aws.ToString(live.Version)
	s.ServerURL = aws.ToString(argoCd.ServerUrl)
	s.IdcManagedApplicationArn = aws.ToString(awsapi.OrZero(argoCd.AwsIdc).IdcManagedApplicationArn)
}

func (capability) Read(ctx context.Context, op *lifecycle.Op, s *capabilityState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	if !op.Importing && string(live.Type) != string(s.Type) {
		return fmt.Errorf("capability %s is now of type %s: %w", s.Name, live.Type, awsapi.ErrGone)
	}
	s.observe(live)
	s.RecordIfActive(awsapi.CapabilityStatus(live))
	s.Type, s.RoleArn = spec.CapabilityType(live.Type), aws.ToString(live.RoleArn)
	s.DeletePropagationPolicy = spec.DeletePropagationPolicy(live.DeletePropagationPolicy)
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, live.Tags, s.Tags)
	if op.Importing {
		s.Configuration = settingsOf(live)
	} else {
		s.Configuration = refreshedConfiguration(s.Configuration, settingsOf(live))
	}
	return nil
}

func (capability) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *capabilityState) (bool, error) {
	return s.object(op).NeedsRecreate(ctx)
}

// Delete waits until the capability is gone, also in a teardown: its role must outlive it, and Argo CD must have
// stopped before the nodes are drained.
func (capability) Delete(ctx context.Context, op *lifecycle.Op, s *capabilityState) error {
	return s.IfClusterExists(ctx, op, func(*types.Cluster) error {
		o := s.object(op)
		describe := o.Describe
		o.Describe = func(ctx context.Context) (awsapi.ObjectStatus, error) {
			live, err := describe(ctx)
			// One that another tool has made in its place has no claim on it to tell by.
			if err == nil && s.Arn != "" && live.TaggingID != s.Arn && !op.Stack().Owns(live.Tags) {
				err = awsapi.ErrGone
			}
			return live, err
		}
		return o.Remove(ctx, func(ctx context.Context, live awsapi.ObjectStatus) error {
			return op.AWS.DeleteCapability(ctx, s.ClusterName, s.Name, live)
		})
	})
}

// DeleteOrphanCapability deletes a capability that is in no state, as its Delete would.
func DeleteOrphanCapability(
	ctx context.Context, op *lifecycle.Op, cluster incluster.ClusterRef, name string, live awsapi.ObjectStatus,
) error {
	var s capabilityState
	s.ClusterRef, s.Name, s.Arn = cluster, name, live.TaggingID
	s.Claim = ownership.HolderOf(live.Tags).Claim
	return capability{}.Delete(ctx, op, &s)
}
