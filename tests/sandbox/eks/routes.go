package eks

// operations is the whole API on one screen.
var operations = []operation{
	global("DescribeClusterVersions", "GET /cluster-versions", (*Service).describeClusterVersions),
	global("DescribeAddonVersions", "GET /addons/supported-versions", (*Service).describeAddonVersions),
	global("DescribeAddonConfiguration", "GET /addons/configuration-schemas", (*Service).describeAddonConfiguration),
	global("ListAccessPolicies", "GET /access-policies", (*Service).listAccessPolicies),
	global("TagResource", "POST /tags/{resourceArn}", (*Service).tagResource),
	global("UntagResource", "DELETE /tags/{resourceArn}", (*Service).untagResource),
	global("ListTagsForResource", "GET /tags/{resourceArn}", (*Service).listTags),
	global("CreateCluster", "POST /clusters", (*Service).createCluster),
	global("ListClusters", "GET /clusters", (*Service).listClusters),

	scoped("DescribeCluster", "GET ", (*cluster).describe),
	scoped("DeleteCluster", "DELETE ", (*cluster).delete),
	scoped("UpdateClusterConfig", "POST /update-config", (*cluster).updateConfig),
	scoped("UpdateClusterVersion", "POST /updates", (*cluster).updateVersion),
	scoped("AssociateEncryptionConfig", "POST /encryption-config/associate", (*cluster).associateEncryption),
	scoped("ListUpdates", "GET /updates", (*cluster).listUpdates),
	scoped("DescribeUpdate", "GET /updates/{updateId}", (*cluster).describeUpdate),
	scoped("ListInsights", "POST /insights", (*cluster).listInsights),
	scoped("DescribeInsight", "GET /insights/{id}", (*cluster).describeInsight),

	scoped("CreateNodegroup", "POST /node-groups", (*cluster).createNodegroup),
	scoped("ListNodegroups", "GET /node-groups", (*cluster).listNodegroups),
	scoped("DescribeNodegroup", "GET /node-groups/{nodegroupName}", (*cluster).describeNodegroup),
	scoped("DeleteNodegroup", "DELETE /node-groups/{nodegroupName}", (*cluster).deleteNodegroup),
	scoped("UpdateNodegroupConfig", "POST /node-groups/{nodegroupName}/update-config", (*cluster).updateNodegroupConfig),
	scoped("UpdateNodegroupVersion", "POST /node-groups/{nodegroupName}/update-version", (*cluster).updateNodegroupVersion),

	scoped("CreateFargateProfile", "POST /fargate-profiles", (*cluster).createProfile),
	scoped("ListFargateProfiles", "GET /fargate-profiles", (*cluster).listProfiles),
	scoped("DescribeFargateProfile", "GET /fargate-profiles/{fargateProfileName}", (*cluster).describeProfile),
	scoped("DeleteFargateProfile", "DELETE /fargate-profiles/{fargateProfileName}", (*cluster).deleteProfile),

	scoped("CreateAddon", "POST /addons", (*cluster).createAddon),
	scoped("ListAddons", "GET /addons", (*cluster).listAddons),
	scoped("DescribeAddon", "GET /addons/{addonName}", (*cluster).describeAddon),
	scoped("DeleteAddon", "DELETE /addons/{addonName}", (*cluster).deleteAddon),
	scoped("UpdateAddon", "POST /addons/{addonName}/update", (*cluster).updateAddon),

	scoped("CreateAccessEntry", "POST /access-entries", (*cluster).createEntry),
	scoped("ListAccessEntries", "GET /access-entries", (*cluster).listEntries),
	scoped("DescribeAccessEntry", "GET /access-entries/{principalArn}", (*cluster).describeEntry),
	scoped("UpdateAccessEntry", "POST /access-entries/{principalArn}", (*cluster).updateEntry),
	scoped("DeleteAccessEntry", "DELETE /access-entries/{principalArn}", (*cluster).deleteEntry),
	scoped("AssociateAccessPolicy", "POST /access-entries/{principalArn}/access-policies", (*cluster).associatePolicy),
	scoped("ListAssociatedAccessPolicies", "GET /access-entries/{principalArn}/access-policies", (*cluster).listAssociatedPolicies),
	scoped("DisassociateAccessPolicy", "DELETE /access-entries/{principalArn}/access-policies/{policyArn}", (*cluster).disassociatePolicy),

	scoped("CreatePodIdentityAssociation", "POST /pod-identity-associations", (*cluster).createAssociation),
	scoped("ListPodIdentityAssociations", "GET /pod-identity-associations", (*cluster).listAssociations),
	scoped("DescribePodIdentityAssociation", "GET /pod-identity-associations/{associationId}", (*cluster).describeAssociation),
	scoped("UpdatePodIdentityAssociation", "POST /pod-identity-associations/{associationId}", (*cluster).updateAssociation),
	scoped("DeletePodIdentityAssociation", "DELETE /pod-identity-associations/{associationId}", (*cluster).deleteAssociation),
}
