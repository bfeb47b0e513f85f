package eks

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/addonversion"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Addon is a managed EKS add-on.
var Addon = lifecycle.Custom[addonArgs, addonState](lifecycle.Info{
	Name: "Addon", Timeout: 2 * time.Hour,
	Description: "A managed EKS add-on. It takes over a copy of the software that is already in the cluster. " +
		"Import it by `<cluster name>:<add-on name>`.",
}, addon{})

type addon struct{}

type addonArgs struct {
	incluster.ClusterRef
	// The add-on's name, such as vpc-cni.
	AddonName string `json:"addonName" is:"replaces,identity" form:"name"`
	spec.AddonSettings
	AddonRoles
	// The cluster's version. A change to a higher one moves an add-on with no addonVersion up to AWS's default for the
	// cluster, or to the newest if it has a patchLevel. By default it never moves.
	KubernetesVersion string `json:"kubernetesVersion,omitempty" form:"version"`
	// Any text, such as 2027-01. A change moves an add-on with no addonVersion to AWS's newest for the cluster, and
	// restarts its pods. An earlier value takes it back. Defaults to none.
	PatchLevel string `json:"patchLevel,omitempty" max:"200"`
	// Set it to true to have a lower kubernetesVersion move the add-on down, if that version does not support it, so
	// that the control plane can be rolled back afterwards. Defaults to false. A change replaces nothing.
	AllowRollback bool `json:"allowRollback,omitempty"`
	// Set it to true to take over the add-on if the cluster already has it. It keeps its live configuration and roles
	// unless they are given. Defaults to false. A change replaces nothing.
	Adopt bool `json:"adopt,omitempty"`
	// Set it to false for an add-on whose pods have nowhere to run yet. A change replaces nothing.
	AwaitActive *bool `json:"awaitActive,omitempty" default:"true"`
	// How long the add-on may take to be ACTIVE. Defaults to 20 minutes. A change replaces nothing.
	ReadyTimeout string `json:"readyTimeout,omitempty" form:"duration"`
	// Tags for the add-on. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45"`
}

type addonState struct {
	addonArgs
	lifecycle.CommonState
	owned.ActiveHistory
	// The add-on's ARN.
	Arn string `json:"arn"`
	// The Kubernetes version that addonVersion was chosen for.
	FittedTo string `json:"fittedTo" is:"volatile"`
	// Whether a refresh has found other roles, which the pods may not have yet. The next update sees to that.
	RolesUnchecked bool `json:"rolesUnchecked,omitempty" is:"volatile"`
}

func (s *addonState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:            op,
		State:         &s.CommonState,
		What:          "add-on " + s.AddonName,
		ID:            s.ClusterName + ":" + s.AddonName,
		Tag:           op.AWS.TagEKS,
		Operations:    awsapi.OperationsIn(s.ClusterName),
		ReadyTimeout:  cmp.Or(s.ReadyTimeout, defaultAddonTimeout),
		AdoptExisting: s.Adopt,
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			live, err := op.AWS.Addon(ctx, s.ClusterName, s.AddonName)
			return awsapi.AddonStatus(new(awsapi.OrZero(live))), err
		},
		KubernetesDiagnostics: func(ctx context.Context) []string {
			client, err := s.KubeClient(ctx, op)
			if err != nil {
				return nil
			}
			namespace := cmp.Or(s.Namespace, spec.AddonNamespace(s.AddonName))
			return readiness.AddonPodFailures(ctx, client, namespace, s.AddonName)
		},
	}
}

// configurationJSON is never empty. Assumed: EKS reads that as "keep what there is".
func configurationJSON(values map[string]any) string {
	if len(values) == 0 {
		return "{}"
	}
	text, _ := json.Marshal(values) // It came from JSON.
	return string(text)
}

func (a addonArgs) conflicts() types.ResolveConflicts {
	return types.ResolveConflicts(strings.ToUpper(string(cmp.Or(a.ResolveConflicts, "overwrite"))))
}

func (addon) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *addonState) error {
	return cmp.Or(s.object(op).CheckNameAvailable(ctx), s.refuseNamespaceChange(ctx, op))
}

func (a addon) Create(ctx context.Context, op *lifecycle.Op, s *addonState) error {
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	s.FittedTo = aws.ToString(cluster.Version)
	want := s.addonArgs
	o := s.object(op)
	if err := cmp.Or(s.refuseNamespaceChange(ctx, op), s.declareAssociations(ctx, op, true)); err != nil {
		return err
	}
	failedArn, err := s.removeFailed(ctx, op)
	if err != nil {
		return err
	}
	plan, err := s.planAssociations(ctx, op, failedArn)
	if err != nil {
		return err
	}
	version, err := addonversion.Resolve(ctx, op.AWS, s.versionRequest(op, want, s.FittedTo, nil))
	if err != nil {
		return err
	}
	input := eks.CreateAddonInput{
		ClusterName:           &s.ClusterName,
		AddonName:             &s.AddonName,
		AddonVersion:          awsapi.NilIfZero(version.Version),
		NamespaceConfig:       s.namespaceConfig(),
		ResolveConflicts:      s.conflicts(),
		ServiceAccountRoleArn: awsapi.NilIfZero(s.ServiceAccountRoleArn),
	}
	if len(plan.roles.PodIdentityRoleArns) > 0 {
		input.PodIdentityAssociations = plan.roles.associations()
	}
	if len(s.ConfigurationValues) > 0 {
		input.ConfigurationValues = new(configurationJSON(s.ConfigurationValues))
	}
	onConflict := plan.conflictHandler(op, s.ClusterName)
	err = o.CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		input := input
		if input.Tags = tags; version.History != "" {
			input.Tags[ownership.PatchesTag] = version.History
		}
		_, err := op.AWS.EKS.CreateAddon(ctx, &input)
		return onConflict(ctx, err)
	})
	if err != nil {
		return err
	}
	live, err := s.read(ctx, op)
	if err != nil {
		return err
	}
	// Assumed: with no nodes, an add-on can stay CREATING for a long time.
	if !spec.TrueIfUnset(s.AwaitActive) && live.Status == awsapi.Creating {
		return nil
	}
	err = s.whileSchedulable(ctx, op, live, false, func(ctx context.Context) error {
		_, err := o.Await(ctx, owned.RequireUpdatable)
		return err
	})
	if err != nil {
		return err
	}
	return a.Update(ctx, op, s, want)
}

// removeFailed deletes the stack's failed add-on of this name, if there is one, and gives its ARN. Its software stays,
// and so do its associations.
func (s *addonState) removeFailed(ctx context.Context, op *lifecycle.Op) (arn string, err error) {
	failed := *s
	if failed.Claim = s.object(op).ClaimOfFailedObject(ctx); failed.Claim == "" {
		return "", nil
	}
	err = failed.object(op).Remove(ctx, func(ctx context.Context, live awsapi.ObjectStatus) error {
		arn = live.TaggingID
		return s.deleteCall(op, true)(ctx, live)
	})
	return arn, err
}

func (addon) Import(id string, s *addonState) error {
	s.AwaitActive = new(true)
	return s.ParseImportID(id, "add-on name", &s.AddonName)
}

func (s *addonState) read(ctx context.Context, op *lifecycle.Op) (*types.Addon, error) {
	live, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (*types.Addon, error) {
		return op.AWS.Addon(ctx, s.ClusterName, s.AddonName)
	})
	if err != nil {
		return nil, err
	}
	s.Arn = aws.ToString(live.AddonArn)
	s.AddonVersion, s.Namespace = aws.ToString(live.AddonVersion), awsapi.NamespaceOfAddon(live)
	return live, nil
}

func (addon) Read(ctx context.Context, op *lifecycle.Op, s *addonState) error {
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	s.FittedTo = cmp.Or(s.FittedTo, aws.ToString(cluster.Version))
	live, err := s.read(ctx, op)
	if err != nil {
		return err
	}
	s.RecordIfActive(awsapi.AddonStatus(live))
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, live.Tags, s.Tags)
	if !s.Adopt || s.hasRoles() {
		roles, err := liveRoles(ctx, op, live)
		if err != nil {
			return err
		}
		s.RolesUnchecked = s.RolesUnchecked || !op.Importing && !roles.equal(s.AddonRoles)
		s.AddonRoles = roles
	}
	if !s.Adopt || s.ConfigurationValues != nil {
		s.ConfigurationValues, err = awsapi.AddonConfiguration(live)
	}
	return err
}

func (addon) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *addonState) (bool, error) {
	return s.object(op).NeedsRecreate(ctx)
}

func (addon) Delete(ctx context.Context, op *lifecycle.Op, s *addonState) error {
	keep := s.KeepsSoftware(s.AddonName)
	return s.IfClusterExists(ctx, op, func(cluster *types.Cluster) (err error) {
		if !keep {
			if keep, err = s.isTakenOverByManifest(ctx, op, cluster); err != nil {
				return err
			}
		}
		onlyRecordGoes := keep && !s.hasRoles()
		if onlyRecordGoes && incluster.FateOf(ctx, op, cluster, fate.StandaloneResource) != fate.Stays {
			// Nothing waits for EKS's record of the add-on to go.
			return s.object(op).StartRemoval(ctx, s.deleteCall(op, keep))
		}
		return s.object(op).Remove(ctx, s.deleteCall(op, keep))
	})
}

func (s *addonState) deleteCall(op *lifecycle.Op, keepSoftware bool) owned.DeleteCall {
	return func(ctx context.Context, _ awsapi.ObjectStatus) error {
		_, err := op.AWS.EKS.DeleteAddon(ctx, &eks.DeleteAddonInput{
			ClusterName: &s.ClusterName,
			AddonName:   &s.AddonName,
			Preserve:    keepSoftware,
		})
		return err
	}
}
