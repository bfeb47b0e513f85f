package fault

// Fault names something that goes wrong only on request.
type Fault string

// The faults. docs/sandbox.md says what each does.
const (
	APIUnreachable        Fault = "api-unreachable"
	APIUnauthorized       Fault = "api-401"
	APIForbidden          Fault = "api-403"
	Throttle              Fault = "throttle"
	RateLimit             Fault = "rate-limit"
	ServerErrors          Fault = "server-errors"
	StaleReads            Fault = "stale-reads"
	ExpiredCredentials    Fault = "expired-credentials"
	NodeLaunchFailure     Fault = "node-launch-failure"
	StuckAddon            Fault = "stuck-addon"
	HiddenUpdate          Fault = "hidden-update"
	NodegroupDeleteFailed Fault = "nodegroup-delete-failed"
	ClusterCreateFailed   Fault = "cluster-create-failed"
	DeprecatedAPIs        Fault = "deprecated-apis"
	NewAPIs               Fault = "new-apis"
	SupportEnds           Fault = "support-ends"
	FailedCapability      Fault = "capability-create-failed"
	NewReleases           Fault = "new-releases"
	AddonBuilds           Fault = "addon-builds"
	BadRelease            Fault = "bad-release"
	OrganizationDenies    Fault = "organization-denies"
	SharedVPC             Fault = "shared-vpc"
	EgressProxy           Fault = "egress-proxy"
	InsideVPC             Fault = "inside-vpc"
	PendingNATGateway     Fault = "pending-nat-gateway"
	InsufficientCapacity  Fault = "insufficient-capacity"
	SpotInterruption      Fault = "spot-interruption"
	FailedDistribution    Fault = "ca-distribution-failed"
)

// valueRule is the value that a fault takes when none is given, and the check of a given one.
type valueRule struct {
	fallback string
	check    func(string) error
}

var faults = map[Fault]valueRule{
	APIUnreachable:        {"hang", oneOf("hang", "reset")},
	APIUnauthorized:       {"", oneOf("")},
	APIForbidden:          {"", oneOf("")},
	Throttle:              {"0.2", checkShare},
	RateLimit:             {"20", checkRate},
	ServerErrors:          {"0.1", checkShare},
	StaleReads:            {"0.2", checkShare},
	ExpiredCredentials:    {"", oneOf("")},
	NodeLaunchFailure:     {"AsgInstanceLaunchFailures", anyText},
	StuckAddon:            {"coredns", anyText},
	HiddenUpdate:          {"300", checkSeconds},
	NodegroupDeleteFailed: {"", oneOf("")},
	ClusterCreateFailed:   {"", oneOf("")},
	DeprecatedAPIs:        {"", oneOf("")},
	NewAPIs:               {"", oneOf("")},
	SupportEnds:           {"30", checkDays},
	FailedCapability:      {"ClusterUnreachable", oneOf("ClusterUnreachable", "AccessDenied")},
	NewReleases:           {"", oneOf("")},
	AddonBuilds:           {"2", oneOf("2", "3", "4", "5", "6", "7", "8", "9")},
	BadRelease:            {"", checkSelector},
	OrganizationDenies:    {"ec2:DescribeRouteTables", anyText},
	SharedVPC:             {"hide-routes", oneOf("hide-routes", "show-routes")},
	EgressProxy:           {"", oneOf("")},
	InsideVPC:             {"", oneOf("")},
	PendingNATGateway:     {"all", anyText},
	InsufficientCapacity:  {"all", anyText},
	SpotInterruption:      {"any", anyText},
	FailedDistribution:    {"", oneOf("")},
}

// Hazard names an awkward behaviour of real AWS, which is on unless the fault "off.<name>" is set.
type Hazard string

// The hazards. docs/sandbox.md says what each does.
const (
	LateAPI             Hazard = "late-api"
	FargateRefusals     Hazard = "fargate-refusals"
	OneProfileAtATime   Hazard = "one-profile"
	OneUpdateAtATime    Hazard = "one-update"
	IAMPropagation      Hazard = "iam-propagation"
	AccessPropagation   Hazard = "access-propagation"
	FrozenCNI           Hazard = "frozen-cni"
	DegradedAddons      Hazard = "degraded-addons"
	LeakedENIs          Hazard = "leaked-interfaces"
	LateENIs            Hazard = "late-interfaces"
	DependencyViolation Hazard = "dependency-violation"
	ReturningLogGroup   Hazard = "returning-log-group"
	PagedLists          Hazard = "paged-lists"
	HiddenResources     Hazard = "hidden-resources"
	ServiceLinkedRoles  Hazard = "service-linked-roles"
	SubnetPropagation   Hazard = "subnet-propagation"
	AZRebalance         Hazard = "az-rebalance"
	NewSigner           Hazard = "new-signer"
	StaleInsights       Hazard = "stale-insights"
)

var hazards = []Hazard{
	LateAPI, FargateRefusals, OneProfileAtATime, OneUpdateAtATime, IAMPropagation, AccessPropagation, FrozenCNI,
	DegradedAddons, LeakedENIs, LateENIs, DependencyViolation, ReturningLogGroup, PagedLists, HiddenResources,
	ServiceLinkedRoles, SubnetPropagation, AZRebalance, NewSigner, StaleInsights,
}

// Latency names a duration that the fault "latency.<name>=<simulated seconds>" overrides.
type Latency string

// The latencies.
const (
	ClusterCreate          Latency = "cluster.create"
	ClusterDelete          Latency = "cluster.delete"
	ClusterUpdate          Latency = "cluster.update"
	ClusterUpgrade         Latency = "cluster.upgrade"
	ClusterENIs            Latency = "cluster.interfaces"
	AutoNodesRollback      Latency = "cluster.auto-nodes-rollback"
	InsightsRefresh        Latency = "insights"
	IdentityProvider       Latency = "identity-provider"
	APIReady               Latency = "api"
	APIFlapping            Latency = "api.flapping"
	NodegroupCreate        Latency = "nodegroup.create"
	NodegroupDelete        Latency = "nodegroup.delete"
	NodegroupUpdate        Latency = "nodegroup.update"
	JoinTimeout            Latency = "nodegroup.join-timeout"
	DrainTimeout           Latency = "nodegroup.drain-timeout"
	EvictionTimeout        Latency = "nodegroup.eviction-timeout"
	NodeBoot               Latency = "node.boot"
	FargateCreate          Latency = "fargate.create"
	FargateDelete          Latency = "fargate.delete"
	FargateBusyAfterCreate Latency = "fargate.settle"
	FargatePod             Latency = "fargate.pod"
	AddonDelete            Latency = "addon.delete"
	CapabilityCreate       Latency = "capability.create"
	CapabilityUpdate       Latency = "capability.update"
	CapabilityDelete       Latency = "capability.delete"
	IAM                    Latency = "iam"
	Access                 Latency = "access"
	PodStart               Latency = "pod.start"
	PodStop                Latency = "pod.stop"
	CNIRelease             Latency = "cni.release"
	ControllerStep         Latency = "controller.step"
	BalancerENIs           Latency = "balancer.interfaces"
	LogGroupReturn         Latency = "log-group"
	ServiceLinkedRole      Latency = "service-linked-role"
	Subnet                 Latency = "subnet"
	AutoScalingStep        Latency = "autoscaling.step"
	AutoScalingRetry       Latency = "autoscaling.retry"
	AutoScalingTerminate   Latency = "autoscaling.terminate"
	AutoScalingHealthCheck Latency = "autoscaling.health-check"
	SpotNotice             Latency = "spot.notice"
	AuthorityUpdate        Latency = "ca.update"
	AuthorityDistribution  Latency = "ca.distribution"
	AuthorityRollback      Latency = "ca.rollback-window"
)

// Addon is the time that creating or updating the named add-on takes.
func Addon(name string) Latency { return Latency("addon." + name) }

// Assumed: these are typical figures, not measurements.
var latencySeconds = map[Latency]float64{
	ClusterCreate: 540, ClusterDelete: 200, ClusterUpdate: 60, ClusterUpgrade: 480, ClusterENIs: 15,
	IdentityProvider: 600, AutoNodesRollback: 300, InsightsRefresh: 15,
	APIReady: 60, APIFlapping: 30,
	NodegroupCreate: 110, NodegroupDelete: 160, NodegroupUpdate: 10,
	JoinTimeout: 900, DrainTimeout: 300, EvictionTimeout: 900, NodeBoot: 40,
	FargateCreate: 135, FargateDelete: 95, FargateBusyAfterCreate: 0, FargatePod: 30,
	CapabilityCreate: 200, CapabilityUpdate: 20, CapabilityDelete: 70,
	AddonDelete: 2, IAM: 10, Access: 5, PodStart: 2, PodStop: 2, CNIRelease: 30,
	ControllerStep: 5, BalancerENIs: 30, LogGroupReturn: 20, ServiceLinkedRole: 10, Subnet: 10,
	AutoScalingStep: 8, AutoScalingRetry: 60, AutoScalingTerminate: 45, AutoScalingHealthCheck: 60, SpotNotice: 120,
	AuthorityUpdate: 300, AuthorityDistribution: 300, AuthorityRollback: 30 * 24 * 3600,

	Addon("vpc-cni"): 35, Addon("coredns"): 44, Addon("kube-proxy"): 24, Addon("eks-pod-identity-agent"): 24,
	Addon("aws-ebs-csi-driver"): 24, Addon("aws-efs-csi-driver"): 24, Addon("metrics-server"): 24,
	Addon("snapshot-controller"): 24, Addon("eks-node-monitoring-agent"): 24,
}
