package preflight

import (
	"context"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// upgrade is the facts that matter only when the version rises.
type upgrade struct {
	// groupVersions has the version of every group of nodes of the cluster, by name.
	groupVersions map[string]string
	insights      []ekstypes.InsightSummary
	// inTreeVolumesWithoutCSI are in-tree EBS volumes, if no CSI driver serves them.
	inTreeVolumesWithoutCSI []string
	blockingPDBs            []string
}

func (f *facts) upgrading() bool {
	return f.live != nil && spec.Minor(f.version) > spec.Minor(f.liveVersion())
}

func (c *factCollector) startUpgradeLookups(ctx context.Context) {
	c.goOrWarn(ctx, "the versions of node groups", c.fetchGroupVersions)
	c.goOrWarn(ctx, "upgrade insights", func(ctx context.Context) error {
		return c.fetchInsights(ctx, ekstypes.InsightsFilter{
			Categories:         []ekstypes.Category{ekstypes.CategoryUpgradeReadiness},
			KubernetesVersions: []string{c.version},
		})
	})
	if c.Want.Readiness.Evidence != spec.EvidenceAWS {
		c.goOrWarn(ctx, "volumes and PodDisruptionBudgets", c.fetchVolumesAndPDBs)
	}
}

func (c *factCollector) fetchGroupVersions(ctx context.Context) error {
	cluster := compute.Cluster{AWS: c.AWS, Name: *c.live.Name}
	groups, err := cluster.List(ctx, compute.KindsWithNodes()...)
	c.groupVersions = map[string]string{}
	for _, group := range groups {
		version := group.KubernetesVersion
		if !group.Ref.Kind.ManagedByEKS() && err == nil {
			version, err = c.oldestKubeletOf(ctx, cluster, group.Ref)
		}
		if version != "" {
			c.groupVersions[group.Ref.Name] = version
		}
	}
	return err
}

func (c *factCollector) fetchVolumesAndPDBs(ctx context.Context) error {
	client, err := kube.Connect(c.AWS, c.live)
	if err != nil {
		return err
	}
	if err := client.Probe(ctx); err != nil {
		return err
	}
	c.inTreeVolumesWithoutCSI, err = listInTreeVolumesWithoutCSI(ctx, client)
	if err != nil {
		return err
	}
	c.blockingPDBs, err = client.BlockingPDBs(ctx)
	return err
}

func listInTreeVolumesWithoutCSI(ctx context.Context, client *kube.Client) (names []string, err error) {
	_, err = client.StorageV1().CSIDrivers().Get(ctx, "ebs.csi.aws.com", metav1.GetOptions{})
	if !apierrors.IsNotFound(err) { // The driver is there, or that cannot be told.
		return nil, kube.ClassifyError(err)
	}
	err = client.EachPersistentVolume(ctx, func(volume *corev1.PersistentVolume) {
		if volume.Spec.AWSElasticBlockStore != nil {
			names = append(names, volume.Name)
		}
	})
	return names, err
}

func checkUpgrade(r *ruleContext) {
	if r.upgrading() {
		r.checkVersionSkew()
		r.warnOfOwnImages()
		r.warnOfUpgradeInsights()
		r.warnOfWorkloads()
	}
}

func (r *ruleContext) checkVersionSkew() {
	live := r.liveVersion()
	if next := spec.Minor(live) + 1; spec.Minor(r.version) > next {
		r.refuse(ruleUpgradeStep, prop.Version,
			"the cluster runs %s, and EKS upgrades one minor at a time. Deploy 1.%d first", live, next)
	}
	versions := r.allGroupVersions()
	for _, name := range sortedKeys(versions) {
		if version := versions[name]; spec.Minor(r.version)-spec.Minor(version) > kubeletSkew {
			r.refuse(ruleKubeletSkew, prop.Version, "node group %s runs %s, and Kubernetes allows no node more than "+
				"%d minors behind %s. Bring it to %s first", name, version, kubeletSkew, r.version, live)
		} else if spec.Minor(version) < spec.Minor(live) {
			r.refuse(ruleUpgradeNodeVersions, prop.Version,
				"node group %s runs %s, and must be level with the cluster before an upgrade. Bring it to %s first",
				name, version, live)
		}
	}
}

func (r *ruleContext) warnOfWorkloads() {
	_, installsDriver := r.Want.EnabledAddons()[spec.EBSDriver]
	if len(r.inTreeVolumesWithoutCSI) > 0 && !installsDriver {
		r.warn(ruleUpgradeVolumes, prop.Version, "the in-tree EBS volumes %s have no EBS CSI driver to serve them, "+
			"so their pods will not start on new nodes. Add the add-on %s",
			report.JoinFew(r.inTreeVolumesWithoutCSI), spec.EBSDriver)
	}
	// The summary of a preview that gets through names those that cover a pod which moves.
	if len(r.blockingPDBs) > 0 && (!r.Preview || len(r.problems) > 0) {
		r.warn(ruleUpgradeBudgets, prop.Version, "these PodDisruptionBudgets allow no eviction now, "+
			"and would stop the roll of their nodes: %s", report.JoinFew(r.blockingPDBs))
	}
}
