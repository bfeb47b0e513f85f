package preflight

// ruleID names a rule in messages and in preflight.warnOnly. Programs hold these, so one never changes.
type ruleID string

const (
	ruleAccessEntryConflict   ruleID = "access-entry-conflict"
	ruleAccessPolicy          ruleID = "access-policy"
	ruleAddonConfiguration    ruleID = "addon-configuration"
	ruleAddonIdentity         ruleID = "addon-identity"
	ruleAddonName             ruleID = "addon-name"
	ruleAddonPlacement        ruleID = "addon-placement"
	ruleAddonServiceAccounts  ruleID = "addon-service-accounts"
	ruleAddonVersion          ruleID = "addon-version"
	ruleAdoptedSettings       ruleID = "adopted-settings"
	ruleAdoption              ruleID = "adoption"
	ruleAMI                   ruleID = "ami"
	ruleAMIType               ruleID = "ami-type"
	ruleArchitecture          ruleID = "architecture"
	ruleAssociationConflict   ruleID = "association-conflict"
	ruleAuthenticationMode    ruleID = "authentication-mode"
	ruleAutoModeSubnets       ruleID = "auto-mode-subnets"
	ruleCallerAccess          ruleID = "caller-access"
	ruleCapacityReservation   ruleID = "capacity-reservation"
	ruleClusterName           ruleID = "cluster-name"
	ruleClusterTag            ruleID = "cluster-tag"
	ruleClusterVersion        ruleID = "cluster-version"
	ruleCNI                   ruleID = "cni"
	ruleControlPlaneEgress    ruleID = "control-plane-egress"
	ruleControlPlaneSettings  ruleID = "control-plane-settings"
	ruleCreatorAccess         ruleID = "creator-access"
	ruleCredentialEndpoints   ruleID = "credential-endpoints"
	ruleDefaultVPC            ruleID = "default-vpc"
	ruleDeployerPermissions   ruleID = "deployer-permissions"
	ruleEFA                   ruleID = "efa"
	ruleFargatePrivateSubnets ruleID = "fargate-private-subnets"
	ruleFreeAddresses         ruleID = "free-addresses"
	ruleGivenRole             ruleID = "given-role"
	ruleHibernation           ruleID = "hibernation"
	ruleHybridEndpoint        ruleID = "hybrid-endpoint"
	ruleHybridNodesUnseen     ruleID = "hybrid-nodes-unseen"
	ruleHybridRanges          ruleID = "hybrid-ranges"
	ruleHybridRoute           ruleID = "hybrid-route"
	ruleIdentityChange        ruleID = "identity-change"
	ruleImmutableSetting      ruleID = "immutable-setting"
	ruleInputs                ruleID = "inputs"
	ruleInstanceStore         ruleID = "instance-store"
	ruleInstanceType          ruleID = "instance-type"
	ruleInstanceTypeZones     ruleID = "instance-type-zones"
	ruleIPv6Nodes             ruleID = "ipv6-nodes"
	ruleIPv6Subnets           ruleID = "ipv6-subnets"
	ruleKeyPair               ruleID = "key-pair"
	ruleKMSKeyRegion          ruleID = "kms-key-region"
	ruleKubeletSkew           ruleID = "kubelet-skew"
	ruleLaunchTemplate        ruleID = "launch-template"
	ruleLiveCNISettings       ruleID = "live-cni-settings"
	ruleLiveSecurityGroups    ruleID = "live-security-groups"
	ruleLogRetention          ruleID = "log-retention"
	ruleManagedPolicy         ruleID = "managed-policy"
	ruleManifest              ruleID = "manifest"
	ruleNodeEgressAddress     ruleID = "node-egress-address"
	ruleNodeLabels            ruleID = "node-labels"
	ruleNodeSecurityGroups    ruleID = "node-security-groups"
	ruleNodeVersion           ruleID = "node-version"
	ruleOutpost               ruleID = "outpost"
	ruleOwnRole               ruleID = "own-role"
	rulePlacementGroup        ruleID = "placement-group"
	rulePodIdentity           ruleID = "pod-identity"
	rulePodSubnets            ruleID = "pod-subnets"
	rulePrincipal             ruleID = "principal"
	rulePublicAccessCIDRs     ruleID = "public-access-cidrs"
	rulePublicAddresses       ruleID = "public-addresses"
	ruleQuota                 ruleID = "quota"
	ruleReleaseVersion        ruleID = "release-version"
	ruleRepeatedEntry         ruleID = "repeated-entry"
	ruleRoleTrust             ruleID = "role-trust"
	ruleRollbackAddons        ruleID = "rollback-addons"
	ruleRollbackInsights      ruleID = "rollback-insights"
	ruleRollbackNodes         ruleID = "rollback-nodes"
	ruleRollbackStep          ruleID = "rollback-step"
	ruleRollbackSupport       ruleID = "rollback-support"
	ruleRollbackWindow        ruleID = "rollback-window"
	ruleRouteOut              ruleID = "route-out"
	ruleRunningNodes          ruleID = "running-nodes"
	ruleS3EndpointPolicy      ruleID = "s3-endpoint-policy"
	ruleSecurityGroup         ruleID = "security-group"
	ruleSecurityGroupCount    ruleID = "security-group-count"
	ruleServiceRange          ruleID = "service-range"
	ruleSharedRole            ruleID = "shared-role"
	ruleSubnet                ruleID = "subnet"
	ruleSubnetZones           ruleID = "subnet-zones"
	ruleUpgradeBudgets        ruleID = "upgrade-budgets"
	ruleUpgradeInsights       ruleID = "upgrade-insights"
	ruleUpgradeNodeVersions   ruleID = "upgrade-node-versions"
	ruleUpgradeStep           ruleID = "upgrade-step"
	ruleUpgradeVolumes        ruleID = "upgrade-volumes"
	ruleUserData              ruleID = "user-data"
	ruleVPCDNS                ruleID = "vpc-dns"
	ruleResourceController    ruleID = "vpc-resource-controller"
)

// ruleKind decides whether preflight.warnOnly may list a rule.
type ruleKind int

const (
	// A prediction says that AWS or Kubernetes would fail, and may be wrong about an account. It may be listed.
	prediction ruleKind = iota
	// protectsCluster refuses a change that would succeed, and do harm.
	protectsCluster
	// A contradiction is in inputs that no account could apply.
	contradiction
)

// ruleKinds has every rule. docs/preflight.md says what each checks.
var ruleKinds = map[ruleID]ruleKind{
	ruleAccessEntryConflict:   contradiction,
	ruleAccessPolicy:          prediction,
	ruleAddonConfiguration:    prediction,
	ruleAddonIdentity:         prediction,
	ruleAddonName:             prediction,
	ruleAddonPlacement:        prediction,
	ruleAddonServiceAccounts:  prediction,
	ruleAddonVersion:          prediction,
	ruleAdoption:              protectsCluster,
	ruleAMI:                   prediction,
	ruleAMIType:               prediction,
	ruleArchitecture:          prediction,
	ruleAssociationConflict:   protectsCluster,
	ruleAuthenticationMode:    contradiction,
	ruleAutoModeSubnets:       prediction,
	ruleCallerAccess:          prediction,
	ruleCapacityReservation:   prediction,
	ruleClusterName:           protectsCluster,
	ruleClusterTag:            prediction,
	ruleClusterVersion:        prediction,
	ruleCNI:                   prediction,
	ruleControlPlaneEgress:    prediction,
	ruleControlPlaneSettings:  prediction,
	ruleCreatorAccess:         prediction,
	ruleCredentialEndpoints:   prediction,
	ruleDefaultVPC:            contradiction,
	ruleDeployerPermissions:   prediction,
	ruleEFA:                   prediction,
	ruleFargatePrivateSubnets: prediction,
	ruleFreeAddresses:         prediction,
	ruleGivenRole:             prediction,
	ruleHibernation:           prediction,
	ruleHybridEndpoint:        prediction,
	ruleHybridNodesUnseen:     prediction,
	ruleHybridRanges:          prediction,
	ruleHybridRoute:           prediction,
	ruleIdentityChange:        protectsCluster,
	ruleImmutableSetting:      protectsCluster,
	ruleInputs:                contradiction,
	ruleInstanceStore:         prediction,
	ruleInstanceType:          prediction,
	ruleInstanceTypeZones:     prediction,
	ruleIPv6Nodes:             prediction,
	ruleIPv6Subnets:           prediction,
	ruleKeyPair:               prediction,
	ruleKMSKeyRegion:          prediction,
	ruleKubeletSkew:           protectsCluster,
	ruleLaunchTemplate:        prediction,
	ruleLiveCNISettings:       protectsCluster,
	ruleLiveSecurityGroups:    protectsCluster,
	ruleLogRetention:          contradiction,
	ruleManagedPolicy:         prediction,
	ruleManifest:              contradiction,
	ruleNodeEgressAddress:     prediction,
	ruleNodeLabels:            prediction,
	ruleAdoptedSettings:       prediction,
	ruleNodeSecurityGroups:    prediction,
	ruleNodeVersion:           prediction,
	ruleOutpost:               contradiction,
	ruleOwnRole:               protectsCluster,
	rulePlacementGroup:        prediction,
	rulePodIdentity:           prediction,
	rulePodSubnets:            prediction,
	rulePrincipal:             prediction,
	rulePublicAccessCIDRs:     prediction,
	rulePublicAddresses:       prediction,
	ruleQuota:                 prediction,
	ruleReleaseVersion:        prediction,
	ruleRepeatedEntry:         prediction,
	ruleRoleTrust:             prediction,
	ruleRollbackAddons:        prediction,
	ruleRollbackInsights:      prediction,
	ruleRollbackNodes:         prediction,
	ruleRollbackStep:          prediction,
	ruleRollbackSupport:       prediction,
	ruleRollbackWindow:        prediction,
	ruleRouteOut:              prediction,
	ruleRunningNodes:          protectsCluster,
	ruleS3EndpointPolicy:      prediction,
	ruleSecurityGroup:         prediction,
	ruleSecurityGroupCount:    contradiction,
	ruleServiceRange:          prediction,
	ruleSharedRole:            prediction,
	ruleSubnet:                prediction,
	ruleSubnetZones:           prediction,
	ruleUpgradeBudgets:        prediction,
	ruleUpgradeInsights:       prediction,
	ruleUpgradeNodeVersions:   prediction,
	ruleUpgradeStep:           prediction,
	ruleUpgradeVolumes:        prediction,
	ruleUserData:              prediction,
	ruleVPCDNS:                prediction,
	ruleResourceController:    prediction,
}
