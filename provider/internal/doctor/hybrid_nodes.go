package doctor

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/policy"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const hybridEntry = "HYBRID_LINUX"

// hybridFacts are all that AWS shows of hybrid nodes. A machine that has not joined is not to be seen.
type hybridFacts struct {
	// hybridRoles have an access entry for hybrid nodes. sawEntries means that there are no others.
	hybridRoles []*role
	sawEntries  bool
}

func (f *facts) remoteNodeRanges() []string { return awsapi.RemoteNetworks(f.cluster).RemoteNodeCidrs }

func (f *facts) hybridNodes() (names []string) {
	for _, node := range f.nodes {
		if node.Labels[computeTypeLabel] == "hybrid" {
			names = append(names, node.Name)
		}
	}
	return names
}

func (o *observer) readHybridRoles(ctx context.Context) {
	if len(o.remoteNodeRanges()) == 0 || awsapi.AuthenticationMode(o.cluster) == spec.ConfigMapOnly {
		return
	}
	const what = "the access entries of hybrid nodes"
	pager := eks.NewListAccessEntriesPaginator(o.aws.EKS, &eks.ListAccessEntriesInput{ClusterName: o.cluster.Name})
	all, err := awsapi.AllPages(ctx, pager,
		func(page *eks.ListAccessEntriesOutput) []string { return page.AccessEntries })
	read := firstFew(o, what, all)
	o.sawEntries = o.saw(ctx, what, "eks:ListAccessEntries", err) && len(read) == len(all)
	forEach(read, func(arn string) {
		entry, err := o.aws.AccessEntry(ctx, o.name(), arn)
		if !o.saw(ctx, what, "eks:DescribeAccessEntry", awsapi.IgnoreGone(err)) {
			o.locked(func() { o.sawEntries = false })
		} else if aws.ToString(entry.Type) == hybridEntry {
			r := o.readRole(ctx, arn)
			o.locked(func() { o.hybridRoles = append(o.hybridRoles, r) })
		}
	})
}

// https://docs.aws.amazon.com/eks/latest/userguide/hybrid-nodes-prereqs.html
func (e *examination) judgeHybridNodes() {
	const affected = "hybrid nodes"
	if len(e.remoteNodeRanges()) == 0 {
		return
	}
	for _, problem := range e.network.CheckRemoteRoutes() {
		f := areaNodes.explained(Check(problem.Rule), "VPC "+e.vpc(), problem.Reason)
		f.Affects = []string{affected}
		e.find(f)
	}
	controlPlane := party{groups: e.controlPlaneGroups()}
	for _, cidr := range e.remoteNodeRanges() {
		if block, err := netip.ParsePrefix(cidr); err == nil &&
			!e.lets(controlPlane, false, party{ranges: []netip.Prefix{block}}, https) {
			e.find(areaNodes.finding(checkSecurityGroup, groupsNamed(controlPlane.groups),
				"no ingress rule lets "+cidr+" in to the control plane on port 443", "Allow that", affected))
		}
	}
	for _, r := range e.hybridRoles {
		e.judgeHybridRole(r, affected)
	}
	if e.sawEntries && len(e.hybridRoles) == 0 {
		onlyEntries := awsapi.AuthenticationMode(e.cluster) == spec.EntriesOnly
		e.findIf(onlyEntries && len(e.hybridNodes()) > 0, areaNodes.finding(checkNodeAccess, e.object(),
			"it has networks for hybrid nodes, and no access entry has the type "+hybridEntry,
			"Give their role one, unless aws-auth maps it", affected))
	}
}

// https://docs.aws.amazon.com/eks/latest/userguide/hybrid-nodes-creds.html
func (e *examination) judgeHybridRole(r *role, affected string) {
	about := func(cause, fix string) Finding {
		return areaNodes.finding(checkNodeRole, r.object(), cause, fix, affected)
	}
	services := []string{"ssm.amazonaws.com", "rolesanywhere.amazonaws.com"}
	if cause, fix := r.whyNotAssumedBy(services[0]); r.gone {
		e.find(about(cause, fix))
		return
	}
	if r.trust != "" && !slices.ContainsFunc(services, func(s string) bool { return policy.Trusts(r.trust, s) }) {
		e.find(about("its trust policy lets neither "+strings.Join(services, " nor ")+" assume it",
			"Add the one from which the machines get their credentials"))
	}
	for _, s := range r.shortfalls(ofRegistry) {
		e.findIf(s.sure, about(s.cause()+", which a node needs", s.fix()))
	}
}
