package canary

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

// Record is how the workloads stood before a roll that has yet to pass. It is kept in a ConfigMap, since state would
// lose it to a kill, and the next run would then take the pods that the roll broke for broken before it.
type Record struct {
	// Since is by the API server's clock.
	Since time.Time `json:"since,omitzero"`
	// Managed and SelfManaged name every group that has been the canary since then.
	Managed     []string `json:"managed,omitempty"`
	SelfManaged []string `json:"selfManaged,omitempty"`
	// Workloads has those that had a pod on the canary, or a broken one.
	Workloads map[workload]standing `json:"workloads"`
}

// standing is how a workload stood.
type standing struct {
	// Moves says that it had a pod on the canary, whose successor may run anywhere.
	Moves bool `json:"moves,omitempty"`
	Pods  int  `json:"pods,omitempty"`
	// Broken counts its broken pods on the canary or on no node. As many may be so afterwards.
	Broken int `json:"broken,omitempty"`
	// AllBroken says that nothing of it worked, and so that it proves nothing.
	AllBroken bool `json:"allBroken,omitempty"`
}

// Groups are the canary's, old and new.
func (r *Record) Groups() []compute.Ref {
	return slices.Concat(compute.Refs(compute.ManagedNodeGroup{}, r.Managed...),
		compute.Refs(compute.SelfManagedNodeGroup{}, r.SelfManaged...))
}

func (r *Record) addGroups(groups []compute.Ref) {
	for _, group := range groups {
		switch {
		case slices.Contains(r.Groups(), group):
		case group.Kind.ManagedByEKS():
			r.Managed = append(r.Managed, group.Name)
		default:
			r.SelfManaged = append(r.SelfManaged, group.Name)
		}
	}
}

func (r *Record) predates(pod *corev1.Pod) bool { return !pod.CreationTimestamp.Time.Before(r.Since) }

const recordKey = "record"

func recordName(key string) string { return "eksready-canary-" + ownership.Digest(key) }

func (c Canary) configMaps() kube.Typed[corev1.ConfigMap, corev1.ConfigMapList] {
	return c.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem)
}

func (c Canary) keys() []string {
	return slices.DeleteFunc(slices.Compact([]string{c.Key, c.FormerKey}), func(key string) bool { return key == "" })
}

// Record is nil unless a roll has yet to pass.
func (c Canary) Record(ctx context.Context) (*Record, error) {
	for _, key := range c.keys() {
		stored, err := c.configMaps().Get(ctx, recordName(key), metav1.GetOptions{})
		if kube.IgnoreGone(err) != nil {
			return nil, kube.ClassifyError(err)
		} else if err != nil {
			continue
		}
		record := &Record{Since: stored.CreationTimestamp.Time, Workloads: map[workload]standing{}}
		if err := json.Unmarshal([]byte(stored.Data[recordKey]), record); err != nil {
			return nil, fmt.Errorf("the ConfigMap kube-system/%s has been changed: %w. "+
				"Check the pods of canary %s yourself, and delete it", stored.Name, err, c.Key)
		}
		return record, nil
	}
	return nil, nil
}

// Save writes the record under the canary's present key, and no other.
func (c Canary) Save(ctx context.Context, record *Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: recordName(c.Key)},
		Data:       map[string]string{"nodeGroup": c.Key, recordKey: string(text)},
	}
	_, err = c.configMaps().Update(ctx, stored, metav1.UpdateOptions{})
	if err != nil && kube.IgnoreGone(err) == nil {
		_, err = c.configMaps().Create(ctx, stored, metav1.CreateOptions{})
	}
	if err != nil {
		return kube.ClassifyError(err)
	}
	return c.forget(ctx, c.keys()[1:])
}

// End forgets the record.
func (c Canary) End(ctx context.Context) error { return c.forget(ctx, c.keys()) }

func (c Canary) forget(ctx context.Context, keys []string) error {
	for _, key := range keys {
		if err := c.configMaps().Delete(ctx, recordName(key), metav1.DeleteOptions{}); kube.IgnoreGone(err) != nil {
			return kube.ClassifyError(err)
		}
	}
	return nil
}

// Begin records the workloads before these groups roll, or replace one another. If an earlier roll has yet to pass, it
// keeps that one's record, and excuses no pod that has broken since.
func (c Canary) Begin(ctx context.Context, groups ...compute.Ref) error {
	earlier, err := c.Record(ctx)
	if err != nil {
		return err
	}
	now, err := c.standings(ctx, groups)
	if err != nil {
		return err
	}
	record := &Record{Workloads: now}
	if earlier != nil {
		record = earlier
		for w, stands := range now {
			if before := record.Workloads[w]; stands.Moves && !before.Moves {
				before.Moves, before.Pods = true, stands.Pods
				record.Workloads[w] = before
			}
		}
	}
	record.addGroups(groups)
	return c.Save(ctx, record)
}

func (c Canary) standings(ctx context.Context, groups []compute.Ref) (map[workload]standing, error) {
	nodes, err := c.nodesOf(ctx, groups...)
	if err != nil {
		return nil, err
	}
	all, working, workingOnCanary := map[workload]standing{}, map[workload]bool{}, map[workload]bool{}
	err = c.Kube.EachPod(ctx, "", metav1.ListOptions{}, func(pod *corev1.Pod) {
		if !counts(pod) {
			return
		}
		w, onCanary := workloadOf(pod), nodes.holds(pod)
		stands := all[w]
		stands.Pods++
		stands.Moves = stands.Moves || onCanary && !w.staysOnNode()
		if !broken(pod) {
			working[w], workingOnCanary[w] = true, workingOnCanary[w] || onCanary
		} else if onCanary || waitsForNode(pod, w) {
			stands.Broken++
		}
		all[w] = stands
	})
	for w, stands := range all {
		stands.AllBroken = !working[w] || w.staysOnNode() && stands.Broken > 0 && !workingOnCanary[w]
		if all[w] = stands; !stands.Moves && !stands.AllBroken && stands.Broken == 0 {
			delete(all, w)
		}
	}
	return all, err
}
