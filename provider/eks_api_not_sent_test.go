//go:build !race

package provider_test

// notSent has, by reason, the mutating operations of the EKS API and the fields that the provider never sends.
var notSent = map[string]string{
	"EKS Anywhere is out of scope": `
		CreateEksAnywhereSubscription UpdateEksAnywhereSubscription DeleteEksAnywhereSubscription`,
	"EKS Connector is out of scope": "RegisterCluster DeregisterCluster",

	"a template is named by its id, which no later one can take": "LaunchTemplateSpecification.Name",
	"a new group starts at the cluster's version, which is EKS's default, and the only one that it takes": `
		CreateNodegroupInput.Version`,
}
