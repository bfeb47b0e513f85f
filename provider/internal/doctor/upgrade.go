package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// kubeletSkew is how many minor versions a kubelet may be behind.
// https://kubernetes.io/releases/version-skew-policy/#kubelet
const kubeletSkew = 3

// judgeUpgrade makes a finding of what would stop the next upgrade, and a remark of what is only a step of it.
func (e *examination) judgeUpgrade() {
	for _, problem := range e.network.CheckControlPlaneAddresses() {
		subnet, _, _ := strings.Cut(problem.Reason, " ")
		e.find(areaUpgrade.explained(checkFreeAddresses, "subnet "+subnet, problem.Reason))
	}
	e.judgeInsights()
	e.judgeSkew()
	e.judgeAddonVersions()
	for _, p := range e.pools {
		if e.runsAL2(p) && !preflight.PublishesAL2(e.nextVersion()) {
			e.find(areaUpgrade.finding(checkAmazonLinux2, p.name,
				"it runs Amazon Linux 2, of which EKS has no image for "+e.nextVersion(),
				"Replace it with nodes of AL2023 or Bottlerocket"))
		}
	}
	policy := awsapi.OrZero(e.cluster.UpgradePolicy).SupportType
	if warning := preflight.SupportWarning(e.support, policy, e.now); warning != "" && e.cluster.OutpostConfig == nil {
		e.remark(areaUpgrade.explained(checkSupport, e.object(), warning))
	}
}

func (f *facts) runsAL2(p *pool) bool {
	c := f.censusOf(p)
	for _, node := range slices.Concat(c.ready, c.notReady) {
		if node.Status.NodeInfo.OSImage == "Amazon Linux 2" {
			return true
		}
	}
	return p.amiType().AL2()
}

// judgeInsights only remarks on one of rollback, which a healthy cluster may well fail.
func (e *examination) judgeInsights() {
	for _, insight := range e.insights {
		status := awsapi.OrZero(insight.InsightStatus)
		area, kind := areaUpgrade, "upgrade"
		switch insight.Category {
		case ekstypes.CategoryUpgradeReadiness:
		case ekstypes.CategoryMisconfiguration:
			area, kind = areaCluster, "configuration"
		default:
			kind = "rollback"
		}
		var resources []string
		for _, resource := range insight.Resources {
			resources = withNew(resources, aws.ToString(cmp.Or(resource.KubernetesResourceUri, resource.Arn)))
		}
		later := spec.IsNewer(aws.ToString(insight.KubernetesVersion), e.nextVersion())
		e.findIf(status.Status == ekstypes.InsightStatusValueError && kind != "rollback" && !later, area.finding(
			checkInsight, fmt.Sprintf("%s insight %q", kind, aws.ToString(insight.Name)),
			fmt.Sprintf("it is %s, as of %s: %s", status.Status,
				aws.ToTime(insight.LastRefreshTime).UTC().Format(time.DateOnly), aws.ToString(status.Reason)),
			strings.TrimSuffix(cmp.Or(aws.ToString(insight.Recommendation), "Mend that"), ".")+
				". Then run `aws eks start-insights-refresh`", resources...))
	}
}

// judgeSkew wants groups level with the control plane, as preflight does. Other nodes need only keep within the skew.
// https://docs.aws.amazon.com/eks/latest/userguide/update-cluster.html
func (e *examination) judgeSkew() {
	live := spec.Minor(e.version())
	behind := func(object string, minor int, isGroup bool, fix string, affects ...string) {
		if minor > 0 && minor < live {
			e.findIf(isGroup && !e.newest || live+1-minor > kubeletSkew, areaUpgrade.finding(checkVersionSkew, object,
				fmt.Sprintf("its version is 1.%d, and should be level with the cluster's %s before an upgrade",
					minor, e.version()), fix, affects...))
		}
	}
	inGroup := map[string]bool{}
	for _, p := range e.pools {
		if p.scalingName == "" && p.managed == nil {
			continue
		}
		oldest := cmp.Or(spec.Minor(aws.ToString(awsapi.OrZero(p.managed).Version)), live)
		for _, instance := range p.instances {
			if node := e.nodeOfInstance[*instance.InstanceId]; node != nil {
				inGroup[node.Name] = true
				oldest = min(oldest, cmp.Or(spec.Minor(node.Status.NodeInfo.KubeletVersion), live))
			}
		}
		fix := "Give its launch template an image of " + e.version() + ", and replace its nodes"
		if p.amiType().PublishedByEKS() {
			fix = fmt.Sprintf("Run `aws eks update-nodegroup-version --cluster-name %s --nodegroup-name %s`",
				e.name(), aws.ToString(p.managed.NodegroupName))
		}
		behind(p.name, oldest, p.health().Status == awsapi.Active, fix)
	}
	others := map[int][]string{}
	for _, node := range e.nodes {
		if minor := spec.Minor(node.Status.NodeInfo.KubeletVersion); !inGroup[node.Name] {
			others[minor] = append(others[minor], node.Name)
		}
	}
	for _, minor := range slices.Sorted(maps.Keys(others)) {
		behind("the kubelet of "+report.Counted(len(others[minor]), "node"), minor, false,
			"Replace them. A Fargate pod needs only a restart", report.JoinFew(others[minor]))
	}
}

func (e *examination) judgeAddonVersions() {
	for _, a := range e.addons {
		version := aws.ToString(a.AddonVersion)
		unfit := func(offered []string) bool { return len(offered) > 0 && !slices.Contains(offered, version) }
		about := func(kubernetes string, offered []string, when string) Finding {
			return areaUpgrade.finding(checkAddonVersion, a.object(),
				fmt.Sprintf("EKS does not offer its version %s for Kubernetes %s", version, kubernetes),
				fmt.Sprintf("Update it %s, to %s for instance", when,
					slices.MaxFunc(offered, spec.CompareAddonVersions)))
		}
		if unfit(a.offered) {
			e.findIf(!e.newest, about(e.version(), a.offered, "before the next upgrade"))
		} else if unfit(a.offeredNext) {
			e.remark(about(e.nextVersion(), a.offeredNext, "with the next upgrade"))
		}
	}
}
