package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

const (
	firstApply = "First apply"
	edit       = "Edit of one object"

	// runLabel tells the objects of one run from those of the runs before it.
	runLabel = "example.com/run"
)

var kubectl = contender{
	name: "kubectl", cli: "kubectl",
	up: []string{"apply", "--server-side", "-f", "manifest.yaml", "--kubeconfig", "kubeconfig", "--cache-dir", "cache"},
}

// series names the repeats of one measurement.
type series struct{ bundle, contender, step string }

// measureManifests has a Manifest and kubectl apply the same bundles, through the endpoint of one cluster.
func measureManifests(ctx context.Context) (table, error) {
	if *repeats < 1 {
		return nil, fmt.Errorf("-repeats: %d is not 1 or more", *repeats)
	}
	chosen, err := sizes()
	if err != nil {
		return nil, err
	}
	bundles, outcomes := bundlesOf(chosen), map[series][]outcome{}
	err = try(ctx, ours, "manifests", sandbox.Options{Speed: sandbox.DefaultSpeed}, func(t *trial) error {
		cluster := object{"name": clusterName, "version": "1.34", "subnetIds": t.Network().Private}
		if err := t.newStack(ctx, program.New(program.Cluster("bench", cluster))); err != nil {
			return err
		}
		if err := t.run(ctx, t.up...).err; err != nil {
			return err
		}
		// The cluster fills up as the runs go on, so the contenders take turns to go first.
		turns := []contender{ours, kubectl}
		for repeat := range *repeats {
			for i, b := range bundles {
				for turn, c := range turns {
					prefix := fmt.Sprintf("run-%d-%d-%d", repeat, i, turn)
					steps, err := t.applyAndEdit(ctx, c, prefix, b.objects(prefix))
					if err != nil {
						return fmt.Errorf("%s by %s: %w", b.title, c.name, err)
					}
					for step, o := range steps {
						key := series{b.title, c.name, step}
						outcomes[key] = append(outcomes[key], o)
					}
				}
			}
			slices.Reverse(turns)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return manifestsTable(bundles, outcomes)
}

// applyAndEdit runs a contender twice in a folder of its own, and checks what the cluster holds after each run.
func (t *trial) applyAndEdit(
	ctx context.Context, c contender, prefix string, objects []object,
) (map[string]outcome, error) {
	own := *t
	own.contender, own.dir = c, filepath.Join(t.dir, prefix)
	if err := os.Mkdir(own.dir, 0o700); err != nil {
		return nil, err
	}
	for _, o := range objects {
		if err := unstructured.SetNestedField(o, prefix, "metadata", "labels", runLabel); err != nil {
			return nil, err
		}
	}
	prepare := own.writeKubeconfig
	if c.name == ours.name {
		prepare = func(ctx context.Context) error { return own.newProject(ctx, prefix, program.New()) }
	}
	if err := prepare(ctx); err != nil {
		return nil, err
	}

	ofRun := runLabel + "=" + prefix
	first := own.apply(ctx, objects)
	if err := errors.Join(first.err, t.holds(ctx, objects, ofRun, len(objects)), editOne(objects)); err != nil {
		return nil, err
	}
	second := own.apply(ctx, objects)
	if err := errors.Join(second.err, t.holds(ctx, objects, ofRun+","+editLabel, 1)); err != nil {
		return nil, err
	}
	return map[string]outcome{firstApply: first, edit: second}, t.deleteCRDs(ctx, ofRun)
}

// apply writes the objects as the contender reads them, and times its command.
func (t *trial) apply(ctx context.Context, objects []object) outcome {
	text, err := toYAML(objects)
	if err != nil {
		return outcome{err: err}
	}
	manifest := program.Custom("Manifest", "bundle", object{"clusterName": clusterName, "yaml": string(text)})
	err = errors.Join(t.write("manifest.yaml", text), t.writeJSON(program.File, program.New(manifest)))
	if err != nil {
		return outcome{err: err}
	}
	// The API server and the controllers are still at work on what the last run wrote.
	time.Sleep(time.Second + time.Duration(len(text))*time.Microsecond)
	o := t.run(ctx, t.up...)
	o.seconds /= t.speed
	return o
}

// writeKubeconfig gives kubectl a token, so that its time does not include starting the AWS CLI.
func (t *trial) writeKubeconfig(ctx context.Context) error {
	input := &eks.DescribeClusterInput{Name: new(clusterName)}
	described, err := eks.NewFromConfig(t.ObserverConfig()).DescribeCluster(ctx, input)
	if err != nil {
		return err
	}
	authority, err := base64.StdEncoding.DecodeString(*described.Cluster.CertificateAuthority.Data)
	if err != nil {
		return err
	}
	getToken := exec.CommandContext(ctx, tool("aws"),
		"eks", "get-token", "--cluster-name", clusterName, "--query", "status.token", "--output", "text")
	getToken.Env, getToken.Stderr = t.env, t.log
	token, err := getToken.Output()
	if err != nil {
		return fmt.Errorf("aws eks get-token: %w", err)
	}
	config := clientcmdapi.NewConfig()
	config.Clusters[clusterName] = &clientcmdapi.Cluster{
		Server:                   *described.Cluster.Endpoint,
		CertificateAuthorityData: authority,
	}
	config.AuthInfos[clusterName] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(string(token))}
	config.Contexts[clusterName] = &clientcmdapi.Context{Cluster: clusterName, AuthInfo: clusterName}
	config.CurrentContext = clusterName
	return clientcmd.WriteToFile(*config, filepath.Join(t.dir, "kubeconfig"))
}

func (t *trial) metadataClient() (metadata.Interface, error) {
	config, err := t.KubeConfig(clusterName)
	if err != nil {
		return nil, err
	}
	return metadata.NewForConfig(config)
}

// holds checks how many objects, of the kinds of the given ones, match a label selector.
func (t *trial) holds(ctx context.Context, objects []object, selector string, wanted int) error {
	client, err := t.metadataClient()
	if err != nil {
		return err
	}
	resources := map[schema.GroupVersionResource]bool{}
	for _, o := range objects {
		resource, _ := meta.UnsafeGuessKindToResource((&unstructured.Unstructured{Object: o}).GroupVersionKind())
		resources[resource] = true
	}
	found := 0
	for resource := range resources {
		list, err := client.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		found += len(list.Items)
	}
	if found != wanted {
		return fmt.Errorf("%d objects should match %s, and %d do", wanted, selector, found)
	}
	return nil
}

// deleteCRDs keeps the API server from growing slower with each run. Small objects stay, as deleting them takes long.
func (t *trial) deleteCRDs(ctx context.Context, selector string) error {
	client, err := t.metadataClient()
	if err != nil {
		return err
	}
	crds := client.Resource(schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	selected := metav1.ListOptions{LabelSelector: selector}
	if err := crds.DeleteCollection(ctx, metav1.DeleteOptions{}, selected); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		left, err := crds.List(ctx, selected)
		return err == nil && len(left.Items) == 0, err
	})
}

func manifestsTable(bundles []bundle, outcomes map[series][]outcome) (all table, err error) {
	seconds := func(o outcome) float64 { return o.seconds }
	// The journal has each write, whether or not it is a dry run, and no read that succeeded.
	writes := func(o outcome) float64 { return float64(o.calls(toKubernetes)) }
	for _, b := range bundles {
		text, err := toYAML(b.objects("run"))
		if err != nil {
			return nil, err
		}
		figures := newColumn(b.title)
		all = append(all, figures)
		figures.set("The size of the YAML", "%.1f kB", float64(len(text))/1e3)
		for _, step := range []string{firstApply, edit} {
			for _, c := range []contender{ours, kubectl} {
				runs, row := outcomes[series{b.title, c.name, step}], step+", "+c.name
				fixedCost := median(outcomes[series{oneObject.title, c.name, step}], seconds)
				figures.set(row, "%.2f s", median(runs, seconds))
				figures.set(row+": less the time for 1 object", "%.2f s", median(runs, seconds)-fixedCost)
				figures.set(row+": Kubernetes writes, with dry runs", "%.0f", median(runs, writes))
			}
			var peak usage
			for _, o := range outcomes[series{b.title, ours.name, step}] {
				peak = peak.with(o.plugin)
			}
			figures.set(step+": the plugin's peak memory", "%s", peak.memory())
		}
	}
	return all, nil
}

func median(outcomes []outcome, of func(outcome) float64) float64 {
	var values []float64
	for _, o := range outcomes {
		values = append(values, of(o))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
