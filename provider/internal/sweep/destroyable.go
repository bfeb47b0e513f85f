package sweep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// ForeignCompute names the node groups and Fargate profiles that the stack neither made nor has in state.
func ForeignCompute(
	ctx context.Context, session *awsapi.Session, cluster string, stack ownership.Stack, inState []string,
) ([]string, error) {
	children, err := compute.Cluster{AWS: session, Name: cluster}.List(ctx, compute.Kinds()...)
	var foreign []string
	for _, child := range children {
		if isForeign(child, stack, inState) {
			foreign = append(foreign, child.Ref.String())
		}
	}
	return foreign, err
}

func isForeign(child compute.State, stack ownership.Stack, inState []string) bool {
	ours := slices.Contains(inState, child.Ref.Name) || stack.Owns(child.Health.Tags)
	letGo := ownership.IsBeingAdopted(child.Health.Tags) // Its Delete would leave it.
	return (!ours || letGo) && child.Health.Status != awsapi.Deleting
}

// computeBlocker follows the name of compute that forbids the destroy, and is empty for any other.
func computeBlocker(child compute.State, foreign bool) string {
	switch {
	case foreign && child.Ref.Kind.ManagedByEKS():
		return " is not this stack's, and EKS deletes no cluster that has one. Delete it first"
	case foreign:
		return " is not this stack's, and its nodes would run on with no cluster. Delete it first"
	case child.Protected:
		return " has deletion protection on. Lift that yourself"
	}
	return ""
}

// CheckDestroyable fails with every reason why a destroy could not finish. It only reads. inState names the compute
// that the stack has in state, and reasons are those that the caller has found.
func CheckDestroyable(
	ctx context.Context, session *awsapi.Session, cluster *types.Cluster,
	stack ownership.Stack, inState []string, settings spec.TeardownSettings, reasons ...string,
) error {
	if aws.ToBool(cluster.DeletionProtection) {
		reasons = append(reasons,
			"its deletion protection is on. Set deletionProtection to false and run `pulumi up` first")
	}
	children, err := compute.Cluster{AWS: session, Name: *cluster.Name}.List(ctx, compute.Kinds()...)
	if err != nil {
		return err
	}
	for _, child := range children {
		if reason := computeBlocker(child, isForeign(child, stack, inState)); reason != "" {
			reasons = append(reasons, child.Ref.String()+reason)
		}
	}
	s := ForCluster(session, cluster, settings)
	found, err := s.takeInventory(ctx, destroyBlockers)
	if err != nil {
		return s.listingError(err)
	}
	for _, finding := range slices.Concat(
		s.loadBalancerFindings(found), s.autoScalingGroupFindings(found), s.instanceFindings(found),
	) {
		if reason := destroyBlocker(finding, settings); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	if len(reasons) > 0 {
		return fmt.Errorf("cluster %s cannot be destroyed, and nothing of it was removed:\n  - %s",
			*cluster.Name, strings.Join(reasons, "\n  - "))
	}
	return nil
}

// destroyBlocker says why a finding forbids the destroy, or nothing.
func destroyBlocker(f Finding, settings spec.TeardownSettings) string {
	switch {
	case f.Protected:
		return fmt.Sprintf("%s cannot be deleted: %s. Lift that yourself, or keep it by %sKEEP_TAGS",
			f, f.KeepReason, spec.TeardownVariablePrefix)
	case !f.refusedBy(settings):
		return ""
	case f.Type == loadBalancerType:
		return fmt.Sprintf("%s exists, and teardown.loadBalancers is refuse. "+
			"Delete its Service or Ingress, or set %sLOAD_BALANCERS=delete", f, spec.TeardownVariablePrefix)
	}
	return fmt.Sprintf("%s exists, and teardown.instances is refuse. "+
		"Delete its NodePool, or set %sINSTANCES=delete", f, spec.TeardownVariablePrefix)
}

// refusedBy reports whether the settings forbid any deleting while this exists.
func (f Finding) refusedBy(settings spec.TeardownSettings) bool {
	return f.toDelete() && (f.Type == loadBalancerType && settings.LoadBalancers == spec.Refuse ||
		f.Type == instanceType && settings.Instances == spec.Refuse)
}
