package importer

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/awsauth"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// readTimeout leaves room for the nodes of a large cluster.
const readTimeout = 2 * time.Minute

// readKubernetes never fails: what a program adopts is in AWS, and Kubernetes only adds to the comments.
func (o *observer) readKubernetes(ctx context.Context) error {
	reads := map[Subject]func(context.Context, *kube.Client) error{nodes: o.readNodes, workloads: o.readWorkloads}
	if awsapi.AuthenticationMode(o.Cluster) != spec.EntriesOnly {
		reads[awsAuth] = o.readAwsAuth
	}
	client, unusable := kube.Connect(o.aws, o.Cluster)
	if unusable == nil {
		// A caller who may not list nodes may still read the rest.
		err := kube.TryAFewTimes(ctx, kube.OptionalAPITimeout, client.Probe)
		if kube.FailureKindOf(err) != kube.Forbidden {
			unusable = err
		}
	}
	for subject, read := range reads {
		err := unusable
		if err == nil {
			err = kube.TryAFewTimes(ctx, readTimeout, func(ctx context.Context) error { return read(ctx, client) })
		}
		switch kube.FailureKindOf(err) {
		case kube.Unauthorized, kube.Forbidden:
			o.noteUnread(subject, "the API server denied the call")
		default:
			if err != nil {
				o.noteUnread(subject, "the API server did not answer")
			}
		}
	}
	return nil
}

func (o *observer) readNodes(ctx context.Context, client *kube.Client) error {
	all, err := client.Nodes(ctx, "")
	if err == nil {
		o.Nodes = all
	}
	return err
}

func (o *observer) readAwsAuth(ctx context.Context, client *kube.Client) error {
	live, err := awsauth.Read(ctx, client)
	if err == nil {
		o.AwsAuth = live
	}
	return err
}

func (o *observer) readWorkloads(ctx context.Context, client *kube.Client) error {
	daemonSets, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return kube.ClassifyError(err)
	}
	deployments, err := client.AppsV1().Deployments(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return kube.ClassifyError(err)
	}
	for _, daemonSet := range daemonSets.Items {
		o.Workloads = append(o.Workloads, daemonSet.Name)
	}
	for _, deployment := range deployments.Items {
		o.Workloads = append(o.Workloads, deployment.Name)
	}
	return nil
}
