package teardown

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// HandOver evicts the pods of a Fargate profile whose successor takes new pods, honouring disruption budgets. Deleting
// the profile would end them all at once.
func HandOver(ctx context.Context, session *awsapi.Session, cluster *types.Cluster, profile string, settings Settings) error {
	if settings.SkipKubernetes || settings.DeletePods {
		return nil
	}
	client, err := kube.Connect(session, cluster)
	if err != nil {
		return err
	}
	if err := tryAPI(ctx, client); err != nil {
		if !outside(cluster, err) || ctx.Err() != nil {
			return fmt.Errorf("%w. %s", err, SkipAdvice)
		}
		report.Warn(ctx, "the pods of %s end all at once: %v", profile, err)
		return nil
	}
	// A pod that only the old profile selects comes back to it, and is not chased.
	var doomed map[k8stypes.UID]bool
	return wait.For{What: "the pods of Fargate profile " + profile + " to leave", Timeout: settings.Timeout, Advice: budgetAdvice}.Until(ctx, func(ctx context.Context) error {
		var pods []*corev1.Pod
		left := map[k8stypes.UID]bool{}
		err := client.EachPod(ctx, "", metav1.ListOptions{LabelSelector: "eks.amazonaws.com/fargate-profile=" + profile}, func(pod *corev1.Pod) {
			if (doomed == nil || doomed[pod.UID]) && !overdue(pod, true) {
				left[pod.UID], pods = true, append(pods, pod)
			}
		})
		if err != nil {
			return err
		}
		doomed = left
		return removePods(ctx, client, pods, false)
	})
}
