package doctor

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

// isCrashing leaves out failed pulls and bad configuration, for which no node's image is to blame.
func isCrashing(pod *corev1.Pod) bool {
	return slices.ContainsFunc(kube.ContainerStatuses(pod), func(container corev1.ContainerStatus) bool {
		reason := awsapi.OrZero(container.State.Waiting).Reason
		return reason == "CrashLoopBackOff" || reason == "RunContainerError"
	})
}

// revision is the same for the pods of one template. A Deployment has a ReplicaSet for each.
type revision struct{ namespace, kind, owner, hash string }

func revisionOf(pod *corev1.Pod) revision {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return revision{namespace: pod.Namespace, owner: pod.Name}
	}
	return revision{pod.Namespace, owner.Kind, owner.Name, pod.Labels[appsv1.ControllerRevisionHashLabelKey]}
}

func (f *facts) crashOf(crashing *corev1.Pod, pods []*corev1.Pod) podTrouble {
	t := podTrouble{cause: kube.PodNotReadyReason(crashing), crashing: true,
		fix: fmt.Sprintf("See why with `kubectl -n %s logs --previous %s`", crashing.Namespace, crashing.Name)}
	image := f.imageOf(crashing.Spec.NodeName)
	if image == "" {
		return t
	}
	clearsImage := func(pod *corev1.Pod) bool { return clears(pod, f.imageOf(pod.Spec.NodeName), image) }
	switch {
	case f.splitsBy(image).blameImageFor(revisionOf(crashing)):
		t.image = image
	case !slices.ContainsFunc(pods, clearsImage):
		t.fix += ". All that fail are on nodes of image " + image + ": if that is new, go back to the one before"
	}
	return t
}

// clears is true of a pod that runs on the suspected image, or crashes on another.
func clears(pod *corev1.Pod, runsOn, suspected string) bool {
	return runsOn == suspected && kube.PodReady(pod) || runsOn != suspected && isCrashing(pod)
}

// split is how the pods of a revision fare on an image, and on the others.
type split struct {
	crashOnIt, runElsewhere int
	cleared                 bool
}

func (s split) pointsAtImage() bool { return s.crashOnIt > 0 && s.runElsewhere > 0 && !s.cleared }

type splits map[revision]split

func (f *facts) splitsBy(image string) splits {
	all := splits{}
	for _, pod := range f.pods {
		key, runsOn := revisionOf(pod), f.imageOf(pod.Spec.NodeName)
		s := all[key]
		switch {
		case runsOn == "" || pod.DeletionTimestamp != nil:
		case clears(pod, runsOn, image):
			s.cleared = true
		case isCrashing(pod):
			s.crashOnIt++
		case kube.PodReady(pod):
			s.runElsewhere++
		}
		all[key] = s
	}
	return all
}

// blameImageFor wants more than one pod of an application, which may crash for reasons of its own. One pod of a
// DaemonSet does if several others run, since those differ only by their node.
func (all splits) blameImageFor(r revision) bool {
	crashes := 0
	for _, s := range all {
		if s.pointsAtImage() {
			crashes += s.crashOnIt
		}
	}
	return all[r].pointsAtImage() && (crashes > 1 || r.kind == "DaemonSet" && all[r].runElsewhere > 1)
}
