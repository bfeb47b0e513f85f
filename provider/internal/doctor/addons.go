package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// coreWorkloads are those of the add-ons that a cluster stops working without, by the add-on's name.
var coreWorkloads = map[string]string{
	spec.VpcCni: awsNode, spec.KubeProxy: "kube-proxy", spec.CoreDNS: "coredns",
	spec.PodIdentityAgent: spec.PodIdentityAgent,
}

func (a *addon) object() string { return "add-on " + *a.AddonName }

func (a *addon) owns(w *workload) bool {
	pods := readiness.PodsOf(nil, nil, a.Addon)
	return w.Namespace == pods.Namespace && (pods.Owns(w.ObjectMeta) || w.Name == coreWorkloads[pods.Addon])
}

func (a *addon) check() Check {
	if *a.AddonName == spec.VpcCni {
		return checkCNI
	}
	return checkAddonHealth
}

func (e *examination) judgeAddons() {
	for _, a := range e.addons {
		health := awsapi.AddonStatus(a.Addon)
		symptom := a.object() + ": it is " + health.String()
		var troubles []podTrouble
		for _, w := range e.workloads {
			if a.owns(w) {
				troubles = withNew(troubles, e.podTroubleOf(w))
			}
		}
		if len(troubles) > 0 && !readiness.Unhealthy(health) {
			symptom = a.object() + ": " + troubles[0].cause
		}
		switch {
		case health.Status == awsapi.Deleting:
		case e.judgeAddonRoles(a, symptom):
		case e.blameWebhooks(symptom, health.String()):
		case len(troubles) > 0 && e.blameForPods(symptom, troubles[0]):
		case len(troubles) > 0:
			t := troubles[0]
			cause := t.cause
			if health.Status != awsapi.Active {
				cause = "it is " + health.String() + ": " + cause
			}
			e.findIf(!t.passing || health.Status != awsapi.Active,
				areaAddons.finding(a.check(), a.object(), cause, e.addonFix(a, t)))
		case readiness.Unhealthy(health):
			e.find(areaAddons.finding(a.check(), a.object(), "it is "+health.String(), fixOf(health)))
		case health.Status != awsapi.Active:
			since := aws.ToTime(cmp.Or(a.ModifiedAt, a.CreatedAt))
			e.find(areaAddons.finding(a.check(), a.object(), fmt.Sprintf("it has been %s for %s", health, e.age(since)),
				"That takes a few minutes. If it stays so, delete it with `aws eks delete-addon --preserve`, "+
					"and create it again"))
		default:
			e.judgeCoreWorkload(a)
		}
	}
}

func (e *examination) addonFix(a *addon, t podTrouble) string {
	switch {
	case t.unschedulable:
		return "Add a node that takes it, or set tolerations or nodeSelector in its configuration values"
	case t.crashing && len(a.PodIdentityAssociations) == 0 && a.ServiceAccountRoleArn == nil:
		return t.fix + ". If it calls AWS, give it a role: it has none of its own"
	}
	return t.fix
}

// judgeCoreWorkload finds what EKS does not see: an add-on stays ACTIVE when its workload is deleted or scaled away.
func (e *examination) judgeCoreWorkload(a *addon) {
	name := coreWorkloads[*a.AddonName]
	if name == "" || !e.sawWorkloads {
		return
	}
	restore := fmt.Sprintf("Run `aws eks update-addon --cluster-name %s --addon-name %s --resolve-conflicts OVERWRITE`",
		e.name(), *a.AddonName)
	at := slices.IndexFunc(e.workloads, func(w *workload) bool { return w.Name == name && a.owns(w) })
	if at < 0 {
		e.find(areaAddons.finding(a.check(), a.object(), "it is ACTIVE, but its workload "+name+" is gone", restore))
	} else if w := e.workloads[at]; w.kind == "Deployment" && w.wanted == 0 {
		e.find(areaAddons.finding(a.check(), a.object(), "it is ACTIVE, but "+w.String()+" has no replica", restore))
	}
}

// judgeSelfManagedAddons finds the loss of what EKS installs once, and then does not look after.
func (e *examination) judgeSelfManagedAddons() {
	isManaged := func(name string) bool {
		return slices.ContainsFunc(e.addons, func(a *addon) bool { return *a.AddonName == name })
	}
	if !e.sawWorkloads || awsapi.AutoMode(e.cluster).Enabled {
		return
	}
	for _, w := range e.workloads {
		if w.Name == spec.CoreDNS && w.kind == "Deployment" && w.wanted == 0 && !isManaged(spec.CoreDNS) {
			e.findIf(len(e.nodes) > 0, areaAddons.finding(checkPods, w.String(),
				"it has no replica, so pods resolve no name", "Scale it up"))
		}
	}
	lacksCNI := func(node corev1.Node) bool { return isReady(&node) && !e.hasCNIFor(&node) }
	if slices.ContainsFunc(e.nodes, lacksCNI) && !isManaged(spec.VpcCni) {
		e.remark(areaAddons.finding(checkCNI, e.object(),
			"some nodes are Ready, but none of the common CNIs runs there",
			"Unless they have another, install the add-on vpc-cni: new pods would get no address"))
	}
}

// judgeAddonRoles reports whether a role is what is wrong with the add-on.
// https://docs.aws.amazon.com/eks/latest/userguide/add-ons-iam.html
func (e *examination) judgeAddonRoles(a *addon, symptom string) (found bool) {
	check := checkAddonRole
	if a.check() == checkCNI {
		check = checkCNI
	}
	if a.Status == ekstypes.AddonStatusActive && strings.HasSuffix(symptom, awsapi.Active) {
		symptom = a.object()
	}
	for _, r := range a.roles {
		if object, cause, fix := e.whyRoleFails(a, r); cause != "" {
			e.find(areaAddons.finding(check, object, cause, fix, symptom))
			found = true
		}
	}
	return found
}

func (f *facts) whyRoleFails(a *addon, r addonRole) (object, cause, fix string) {
	issuer := awsapi.OidcIssuer(f.cluster)
	if cause, fix := r.whyNotAssumedBy("pods.eks.amazonaws.com"); cause != "" && (r.podIdentity || r.gone) {
		return r.object(), cause, fix
	}
	hasInstances := slices.ContainsFunc(f.pools, func(p *pool) bool { return len(p.instances) > 0 && !p.autoMode })
	switch {
	case r.podIdentity && f.sawWorkloads && hasInstances && f.daemonSet(spec.PodIdentityAgent) == nil:
		return "add-on " + spec.PodIdentityAgent, "it is not installed, so no pod gets a role by Pod Identity",
			"Install it"
	case !r.podIdentity && a.noOIDCProvider:
		return "OIDC provider " + issuer, "IAM does not have it, so no pod can assume a role by IRSA",
			"Make it with `aws iam create-open-id-connect-provider`"
	case !r.podIdentity && r.trust != "" && !strings.Contains(r.trust, issuer):
		return r.object(), "its trust policy does not name the cluster's OIDC provider", "Have it trust " + issuer
	case r.policies != nil && len(r.policies.PolicyArns)+len(r.policies.InlinePolicies) == 0:
		return r.object(), "it has no policy", "Attach those that `aws eks describe-addon-configuration` recommends"
	}
	if family, _ := awsapi.IPFamilyAndServiceCIDR(f.cluster); a.check() == checkCNI && family != spec.IPv6 {
		if short := r.shortfalls(ofCNI); len(short) > 0 && short[0].sure {
			return r.object(), short[0].cause() + ", which the VPC CNI needs", short[0].fix()
		}
	}
	return "", "", ""
}
