package readiness

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// A pod gets its role when it is created, as one of these variables, and keeps it.
// https://pkg.go.dev/github.com/aws/amazon-eks-pod-identity-webhook
const (
	podIdentityVariable = "AWS_CONTAINER_CREDENTIALS_FULL_URI"
	irsaVariable        = "AWS_ROLE_ARN"
	irsaAnnotation      = "eks.amazonaws.com/role-arn"
)

// A restart can come too early for a new association, so it is repeated a few times.
const (
	maxRestarts     = 3
	restartInterval = 20 * time.Second
)

// AddonCredentials are the roles that an add-on has been given.
type AddonCredentials struct {
	// PodIdentityRoles are by service account.
	PodIdentityRoles         map[string]string
	IRSARole, FormerIRSARole string
}

// credentialSource is where a pod gets credentials. The zero value is its node.
type credentialSource struct {
	podIdentity bool
	irsaRole    string
}

func credentialSourceOf(pod corev1.PodSpec) (source credentialSource) {
	for _, container := range pod.Containers {
		for _, variable := range container.Env {
			switch variable.Name {
			case podIdentityVariable:
				return credentialSource{podIdentity: true}
			case irsaVariable:
				source.irsaRole = variable.Value
			}
		}
	}
	return source
}

// UsesNodeRole reports whether a pod was given no role of its own.
func UsesNodeRole(pod corev1.PodSpec) bool { return credentialSourceOf(pod) == credentialSource{} }

// unlikelyToHealError is a "not yet" that is given only a short time.
type unlikelyToHealError struct{ error }

func (unlikelyToHealError) Transient() bool           { return true }
func (unlikelyToHealError) RetryLimit() time.Duration { return 2 * time.Minute }

// AwaitCredentials waits until the add-on's pods have been created under its roles, and restarts the workloads that EKS
// has not. The pods of the VPC CNI must also be Ready, since only that shows that their role is enough.
func (a AddonPods) AwaitCredentials(ctx context.Context, timeout time.Duration, roles AddonCredentials) error {
	restarts := map[string][]time.Time{}
	moved := wait.For{
		What: "the pods of add-on " + a.Addon + " to run under its role", Timeout: timeout,
		Advice: "What they used before stays. Mend the cause or put the old identity back, and run `pulumi up`",
		Watches: []wait.Watch{
			a.Kube.WatchPods(a.Namespace, metav1.ListOptions{}),
			a.Kube.Watch(appsv1.SchemeGroupVersion.WithResource("deployments"), a.Namespace, metav1.ListOptions{}),
			a.Kube.Watch(appsv1.SchemeGroupVersion.WithResource("daemonsets"), a.Namespace, metav1.ListOptions{}),
		},
	}
	return moved.Until(ctx, func(ctx context.Context) error {
		deployments, deploymentsErr := a.deployments(ctx)
		daemonSets, daemonSetsErr := a.daemonSets(ctx)
		if err := cmp.Or(deploymentsErr, daemonSetsErr); err != nil {
			return err
		}
		var notYet error
		for _, w := range append(deployments, daemonSets...) {
			err := a.moveWorkload(ctx, w, roles, restarts)
			if err != nil && !wait.Transient(err) {
				return err
			}
			notYet = cmp.Or(notYet, err)
		}
		return notYet
	})
}

func (a AddonPods) moveWorkload(
	ctx context.Context, w workload, roles AddonCredentials, restarts map[string][]time.Time,
) error {
	wanted, err := a.sourceOfNextPod(ctx, w, roles)
	if err != nil {
		return err
	}
	seen, err := a.surveyPods(ctx, w, func(source credentialSource) bool { return source == wanted })
	earlier := restarts[w.name]
	switch {
	case err != nil:
		return err
	case len(seen.outdated) == 0 && a.Addon != spec.VpcCni:
		return nil
	case seen.crashing != "" && a.Addon == spec.VpcCni:
		return unlikelyToHealError{fmt.Errorf("%s. Check the policies of its role", seen.crashing)}
	case len(seen.outdated) == 0 && seen.ready < w.wanted:
		return wait.NotYet("%d of %d pods of %s are Ready", seen.ready, w.wanted, w.name)
	case len(seen.outdated) == 0:
		return nil
	case w.onDelete:
		return fmt.Errorf("the pods of %s keep their former role, since its update strategy is OnDelete. "+
			"Delete %s, and run `pulumi up` again", w.name, report.JoinFew(seen.outdated))
	case !w.rolledOut || len(earlier) > 0 && time.Since(earlier[len(earlier)-1]) < restartInterval:
	case len(earlier) == maxRestarts:
		return fmt.Errorf("the pods %s do not get the role of add-on %s when they restart. "+
			"Check the webhook pod-identity-webhook, and run `pulumi up` again", report.JoinFew(seen.outdated), a.Addon)
	default:
		if err := a.restart(ctx, w); err != nil {
			return err
		}
		restarts[w.name] = append(earlier, time.Now())
	}
	return wait.NotYet("%s have yet to restart", report.JoinFew(seen.outdated))
}

// sourceOfNextPod is what the workload's pods get when they are next created.
func (a AddonPods) sourceOfNextPod(
	ctx context.Context, w workload, roles AddonCredentials,
) (source credentialSource, err error) {
	name := w.template.ServiceAccountName
	if ofTemplate := credentialSourceOf(w.template); ofTemplate != source {
		return ofTemplate, nil
	}
	if roles.PodIdentityRoles[name] != "" {
		return credentialSource{podIdentity: true}, nil
	}
	association, err := a.AWS.AssociationOf(ctx, a.Cluster, a.Namespace, name)
	if err == nil && awsapi.OwningAddon(association) == "" {
		return credentialSource{podIdentity: true}, nil
	} else if awsapi.IgnoreDeniedOrGone(err) != nil {
		return source, err
	}
	account, err := a.Kube.CoreV1().ServiceAccounts(a.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		source.irsaRole = account.Annotations[irsaAnnotation]
	} else if !apierrors.IsNotFound(err) {
		return source, kube.ClassifyError(err)
	}
	keptFormer := source.irsaRole != "" && source.irsaRole == roles.FormerIRSARole
	lacksNew := a.Addon == spec.VpcCni && roles.IRSARole != ""
	if source.irsaRole != roles.IRSARole && (keptFormer || lacksNew) {
		return source, unlikelyToHealError{fmt.Errorf("the annotation %s of the service account %s/%s is %q, and "+
			"should be %q. Set resolveConflicts to overwrite, or change it with `kubectl annotate`",
			irsaAnnotation, a.Namespace, name, source.irsaRole, roles.IRSARole)}
	}
	return source, nil
}

// podSurvey is how far a workload's pods are.
type podSurvey struct {
	outdated []string
	// ready counts the pods that are Ready, and those of nodes that do not report, which nothing can replace.
	ready int32
	// crashing says why a pod that is up to date does not run.
	crashing string
}

func (a AddonPods) surveyPods(
	ctx context.Context, w workload, upToDate func(credentialSource) bool,
) (seen podSurvey, err error) {
	nodes, err := a.Kube.Nodes(ctx, "")
	if err != nil {
		return seen, err
	}
	silent := map[string]bool{}
	for _, node := range nodes {
		silent[node.Name] = IsSilent(&node)
	}
	err = a.eachPod(ctx, w, func(pod *corev1.Pod) {
		reason := kube.PodNotRunningReason(pod)
		switch {
		case silent[pod.Spec.NodeName]:
			seen.ready++
		case pod.Spec.NodeName == "" && a.Addon != spec.VpcCni: // Its replacement would have no node either.
		case !upToDate(credentialSourceOf(pod.Spec)):
			seen.outdated = append(seen.outdated, pod.Name)
		case pod.DeletionTimestamp != nil:
		case kube.PodReady(pod):
			seen.ready++
		case strings.Contains(reason, "CrashLoopBackOff"):
			seen.crashing = reason
		}
	})
	return seen, err
}

// restart does what `kubectl rollout restart` does, so the workload's own update strategy applies.
func (a AddonPods) restart(ctx context.Context, w workload) (err error) {
	report.Info(ctx, "restarting %s/%s, whose pods still run under their former role", a.Namespace, w.name)
	annotations := map[string]string{"eksready.io/restarted-at": time.Now().UTC().Format(time.RFC3339)}
	template := map[string]any{"metadata": map[string]any{"annotations": annotations}}
	patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"template": template}}) // It holds only strings.
	apps, options := a.Kube.AppsV1(), metav1.PatchOptions{}
	if w.daemonSet {
		_, err = apps.DaemonSets(a.Namespace).Patch(ctx, w.name, types.MergePatchType, patch, options)
	} else {
		_, err = apps.Deployments(a.Namespace).Patch(ctx, w.name, types.MergePatchType, patch, options)
	}
	return kube.ClassifyError(err)
}

// CNIRunsUnderOwnRole reports whether no pod of the managed VPC CNI needs its node's role. Where the caller is shut out
// of the API server, it goes by what EKS says.
func CNIRunsUnderOwnRole(ctx context.Context, session *awsapi.Session, clusterName string) (bool, error) {
	addon, err := session.Addon(ctx, clusterName, spec.VpcCni)
	if err != nil {
		return false, awsapi.IgnoreGone(err)
	}
	hasRole := aws.ToString(addon.ServiceAccountRoleArn) != "" || len(addon.PodIdentityAssociations) > 0
	if !hasRole || addon.Status != ekstypes.AddonStatusActive {
		return false, nil
	}
	cluster, err := session.Cluster(ctx, clusterName, "")
	if err != nil {
		return false, err
	}
	client, err := kube.Connect(session, cluster)
	if err != nil {
		return false, err
	}
	if err := client.TryAPI(ctx); err != nil {
		return isShutOut(cluster, err), ctx.Err()
	}
	return PodsOf(session, client, addon).allHaveOwnRole(ctx), nil
}

// isShutOut tells a TryAPI that will fail in every run from an outage.
func isShutOut(cluster *ekstypes.Cluster, failure error) bool {
	kind := kube.LastFailureKind(failure)
	return kube.PrivateEndpointUnreachable(cluster, failure) || kind == kube.TCP && HasAllowlist(cluster) ||
		kind == kube.Unauthorized || kind == kube.Forbidden
}

// allHaveOwnRole is false in doubt.
func (a AddonPods) allHaveOwnRole(ctx context.Context) bool {
	daemonSets, err := a.daemonSets(ctx)
	return err == nil && !slices.ContainsFunc(daemonSets, func(w workload) bool {
		seen, err := a.surveyPods(ctx, w, func(source credentialSource) bool { return source != credentialSource{} })
		return err != nil || len(seen.outdated) > 0 || seen.crashing != ""
	})
}
