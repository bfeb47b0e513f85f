package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func addonName(live *types.Addon) string { return aws.ToString(live.AddonName) }

func (a *author) hasAddon(name string) bool {
	return slices.ContainsFunc(a.live.Addons, func(live *types.Addon) bool { return addonName(live) == name })
}

// addAddons names no version: adoption keeps the live one, and an upgrade of the cluster can then move it.
func (a *author) addAddons() {
	a.cluster.Addons = map[string]spec.ClusterAddon{}
	for _, live := range sortedBy(a.live.Addons, addonName) {
		name, path := addonName(live), prop.Addons.Key(addonName(live))
		if !a.canAdopt(prop.Addons, "The add-on "+name, awsapi.AddonStatus(live)) {
			continue
		}
		values, err := awsapi.AddonConfiguration(live)
		if err != nil {
			a.note(prop.Addons, "The add-on %s is left out, since its configuration is not an object.", name)
			continue
		}
		obstacle := obstacleToPrinting(values)
		if name == spec.VpcCni && a.cluster.HasWindows() && (obstacle != "" || values["enableWindowsIpam"] != "true") {
			a.note(prop.Addons, "The add-on %s is left out. Beside Windows nodes, listing it writes its configuration "+
				"with enableWindowsIpam, which restarts its pods.", name)
			continue
		}
		if obstacle != "" {
			values = nil
			a.note(path, "It keeps its configuration, which is not shown since %s.", obstacle)
		}
		addon := spec.ClusterAddon{Identity: a.identityOf(live)}
		addon.ConfigurationValues = values
		if namespace := awsapi.NamespaceOfAddon(live); namespace != spec.AddonNamespace(name) {
			addon.Namespace = namespace
		}
		a.cluster.Addons[name] = addon
		a.handOver(handover.Addon, &name, live.Tags)
	}
	a.noteSelfManagedAddons()
}

// identityOf is nil where an identity would have to make or refuse something. The add-on then keeps its roles.
func (a *author) identityOf(live *types.Addon) *spec.AddonIdentity {
	name, irsaRole := addonName(live), aws.ToString(live.ServiceAccountRoleArn)
	accounts := map[string]spec.AddonServiceAccount{}
	var roles []string
	for _, association := range sortedBy(a.live.Associations, serviceAccountOf) {
		if slices.Contains(live.PodIdentityAssociations, aws.ToString(association.AssociationArn)) {
			account, role := aws.ToString(association.ServiceAccount), aws.ToString(association.RoleArn)
			accounts[account] = spec.AddonServiceAccount{RoleArn: role}
			roles = append(roles, fmt.Sprintf("%s for %s", role, account))
			a.usesRole(role)
		}
	}
	if irsaRole != "" {
		roles = append(roles, irsaRole+" by IRSA")
		a.usesRole(irsaRole)
	}
	advice, advised := spec.RecommendationFor(name)
	hasAgent := a.hasAddon(spec.PodIdentityAgent) || awsapi.AutoMode(a.live.Cluster).Enabled
	switch {
	case len(live.PodIdentityAssociations) > 0 && !a.wasRead(associations):
		roles = append(roles, "those of its Pod Identity associations")
	case len(roles) == 0:
		return nil
	case irsaRole == "" && hasAgent:
		return &spec.AddonIdentity{ServiceAccounts: accounts}
	case len(accounts) == 0 && advised && a.cluster.CreateOidcProvider:
		accounts[advice.ServiceAccount] = spec.AddonServiceAccount{RoleArn: irsaRole}
		return &spec.AddonIdentity{Type: spec.IRSA, ServiceAccounts: accounts}
	}
	a.note(prop.Addons.Key(name), "It keeps its roles: %s.", strings.Join(roles, ", "))
	return nil
}

func (a *author) noteSelfManagedAddons() {
	workloadOf := map[string]string{
		spec.VpcCni: "aws-node", spec.KubeProxy: "kube-proxy", spec.CoreDNS: "coredns",
		spec.PodIdentityAgent: "eks-pod-identity-agent", spec.EBSDriver: "ebs-csi-controller",
		spec.EFSDriver: "efs-csi-controller", "metrics-server": "metrics-server",
	}
	selfManaged := slices.DeleteFunc(slices.Sorted(maps.Keys(workloadOf)), func(name string) bool {
		return a.hasAddon(name) || !slices.Contains(a.live.Workloads, workloadOf[name])
	})
	if len(selfManaged) > 0 && a.wasRead(addons) {
		a.note(prop.Addons, "Self-managed, so that no upgrade moves them: %s. Listing one in addons has EKS manage "+
			"it, which overwrites its objects and restarts its pods.", strings.Join(selfManaged, ", "))
	}
}
