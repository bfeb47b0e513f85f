package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/awsauth"
	"github.com/eksready/pulumi-eksready/provider/internal/policy"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// permission is an action that stands for one of AWS's policies.
type permission struct {
	action string
	// policies grant it. The first is the one to attach.
	policies []string
	// scoped means that a policy of the user's may grant it on just the resources that matter.
	scoped bool
}

const workerPolicy = "AmazonEKSWorkerNodePolicy"

var registryPolicies = []string{
	"AmazonEC2ContainerRegistryPullOnly", "AmazonEC2ContainerRegistryReadOnly",
	"AmazonEC2ContainerRegistryPowerUser", "AmazonEC2ContainerRegistryFullAccess",
}

// What a node and the VPC CNI need.
// https://docs.aws.amazon.com/eks/latest/userguide/create-node-role.html
var (
	ofWorker = []permission{
		{"ec2:DescribeInstances", []string{workerPolicy}, false},
		{"eks:DescribeCluster", []string{workerPolicy}, true},
	}
	ofRegistry = []permission{
		{"ecr:GetAuthorizationToken", registryPolicies, false},
		{"ecr:BatchGetImage", registryPolicies, true},
	}
	ofCNI       = []permission{{"ec2:AssignPrivateIpAddresses", []string{spec.CNIPolicy}, true}}
	permissions = slices.Concat(ofWorker, ofRegistry, ofCNI)
)

// lacks goes by IAM's simulator where that has all it needs, and else by the names of the role's policies.
func (r *role) lacks(p permission) (lacks, isSure bool) {
	var attached, hasOwn bool
	if r.policies != nil {
		hasOwn = len(r.policies.InlinePolicies) > 0
		for _, arn := range r.policies.PolicyArns {
			name := awsapi.LastSegment(arn)
			attached = attached || slices.Contains(p.policies, name) || name == "AdministratorAccess"
			hasOwn = hasOwn || !strings.Contains(arn, ":aws:policy/")
		}
	}
	decision, simulated := r.decisions[p.action]
	if simulated && len(decision.MissingKeys) == 0 && !decision.ByOrganization {
		return decision.Denied, !p.scoped || attached || r.policies != nil && !hasOwn
	}
	return r.policies != nil && !attached, !hasOwn
}

// shortfall is what a role lacks of one policy.
type shortfall struct {
	policy  string
	actions []string
	sure    bool
}

func (s shortfall) cause() string { return "it may not " + strings.Join(s.actions, " or ") }

func (s shortfall) fix() string {
	return "Attach " + s.policy + ". If it has that, look for a Deny or a permissions boundary"
}

func (r *role) shortfalls(needed []permission) (all []shortfall) {
	for _, p := range needed {
		if lacks, isSure := r.lacks(p); lacks {
			if len(all) == 0 || all[len(all)-1].policy != p.policies[0] {
				all = append(all, shortfall{policy: p.policies[0]})
			}
			last := &all[len(all)-1]
			last.actions, last.sure = append(last.actions, p.action), last.sure || isSure
		}
	}
	return all
}

// whyNotAssumedBy is empty for a role that the service may be able to assume.
func (r *role) whyNotAssumedBy(service string) (cause, fix string) {
	switch {
	case r.gone:
		return "it does not exist", "Make it again under the same name, with its policies"
	case r.trust != "" && !policy.Trusts(r.trust, service):
		return "its trust policy does not let " + service + " assume it", "Add that service principal"
	}
	return "", ""
}

func (d *diagnosis) checkRoles() {
	d.checkInstanceProfiles()
	service := "ec2.amazonaws.com"
	if d.pool.profile != nil {
		service = "eks-fargate-pods.amazonaws.com"
	}
	for _, arn := range d.roleArnsOf(d.pool) {
		r := d.roles[arn]
		if cause, fix := r.whyNotAssumedBy(service); cause != "" {
			d.add(sure, checkNodeRole, r.object(), cause, fix)
		}
		if r.gone {
			continue
		}
		if d.pool.health().Status != awsapi.Creating || len(d.pool.instances) > 0 { // EKS has yet to let it in.
			d.checkAccess(r)
		}
		if d.pool.profile != nil {
			continue
		}
		needed := slices.Concat(ofWorker, ofRegistry)
		if d.pool.autoMode {
			needed = ofRegistry
		}
		for _, s := range r.shortfalls(needed) {
			d.add(s.sure, checkNodeRole, r.object(), s.cause()+", which a node needs", s.fix())
		}
		if d.cniUsesNodeRole() && !d.pool.isWindows() && !d.pool.autoMode {
			for _, s := range r.shortfalls(ofCNI) {
				d.add(s.sure, checkCNI, r.object(), s.cause()+", and the VPC CNI has no role of its own", s.fix())
			}
		}
	}
}

// cniUsesNodeRole goes by its pods, and is false for IPv6, which has no policy of AWS's.
func (f *facts) cniUsesNodeRole() bool {
	cni := f.daemonSet(awsNode)
	if family, _ := awsapi.IPFamilyAndServiceCIDR(f.cluster); cni == nil || family == spec.IPv6 {
		return false
	}
	return slices.ContainsFunc(f.podsOf(cni.Namespace, cni.selector), func(pod *corev1.Pod) bool {
		return readiness.UsesNodeRole(pod.Spec)
	})
}

func (d *diagnosis) checkInstanceProfiles() {
	names := d.pool.instanceProfileNames()
	for _, name := range names {
		if arn, read := d.instanceProfiles[name]; read && arn == "" {
			d.add(sure, checkNodeRole, "instance profile "+name,
				"it is gone or holds no role, so nodes have no credentials",
				"Put the nodes' role into it, with `aws iam add-role-to-instance-profile`")
		}
	}
	known := len(d.pool.instances) > 0 || d.pool.nextTemplate().ImageId != nil
	if len(names) == 0 && d.pool.managed == nil && !d.pool.autoMode && known {
		d.add(sure, checkNodeRole, d.pool.name, "its instances have no instance profile, and so no credentials",
			"Launch them with one that holds a node role")
	}
}

// checkAccess goes by the role's access entry if it has one, as EKS does.
// https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html
func (d *diagnosis) checkAccess(r *role) {
	types := []string{"EC2_LINUX", "EC2_WINDOWS", "EC2"}
	switch {
	case d.pool.profile != nil:
		types = []string{"FARGATE_LINUX"}
	case d.pool.autoMode:
		types = []string{"EC2"}
	case d.pool.isWindows():
		types = []string{"EC2_WINDOWS"}
	case d.pool.managed == nil && len(d.missing) > 0:
		types = types[:2] // The last is Auto Mode's.
	}
	create := fmt.Sprintf("`aws eks create-access-entry --cluster-name %s --principal-arn %s --type %s`",
		d.name(), r.arn, types[0])
	shutOut := func(cause, fix string) { d.add(sure, checkNodeAccess, r.object(), cause, fix) }
	switch mode := awsapi.AuthenticationMode(d.cluster); {
	case r.entry != nil && !slices.Contains(types, aws.ToString(r.entry.Type)):
		shutOut(fmt.Sprintf("its access entry has the type %s, and these nodes need %s",
			aws.ToString(r.entry.Type), types[0]), "Delete the entry, and run "+create)
	case r.entry != nil && r.entry.CreatedAt != nil && r.createdAt.Sub(*r.entry.CreatedAt) > time.Second:
		shutOut("its access entry was made for an earlier role of the same name, and does not hold for this one",
			"Delete the entry, and run "+create)
	case !r.lacksEntry:
	case mode == spec.EntriesOnly:
		shutOut("it has no access entry, so the cluster does not let its nodes in", "Run "+create)
	case d.awsAuth == nil:
		d.miss("whether aws-auth lets "+r.object()+" in", "aws-auth cannot be read", kubernetesAccess)
		if d.mayFailToJoin() {
			d.add(suspect, checkNodeAccess, r.object(), "it has no access entry, and aws-auth could not be read",
				"See that mapRoles in aws-auth has it, in the groups system:bootstrappers and system:nodes")
		}
	default:
		d.checkMapping(r, mode, create)
	}
}

// https://docs.aws.amazon.com/eks/latest/userguide/auth-configmap.html
func (d *diagnosis) checkMapping(r *role, mode spec.AuthenticationMode, createEntry string) {
	mappings, err := awsauth.Live(d.awsAuth)
	if err != nil {
		d.causes = append(d.causes, areaNodes.explained(checkNodeAccess, "ConfigMap kube-system/aws-auth",
			strings.Replace(err.Error(), ", and so is left as it is", "", 1)))
		return
	}
	plain, username, groups := spec.WithoutPath(r.arn), "system:node:{{EC2PrivateDNSName}}", "system:nodes"
	if d.pool.profile != nil {
		username = "system:node:{{SessionName}}"
	}
	if d.pool.isWindows() {
		groups += ", eks:kube-proxy-windows"
	}
	fix := fmt.Sprintf("In mapRoles of aws-auth, give %s the username %s and the groups system:bootstrappers, %s",
		plain, username, groups)
	if mode != spec.ConfigMapOnly {
		fix += ". Or run " + createEntry
	}
	mapping, mapped := mappings[awsauth.IDOf(spec.Mapping{Arn: plain})]
	_, mappedWithPath := mappings[awsauth.IDOf(spec.Mapping{Arn: r.arn})]
	var cause string
	switch {
	case !mapped && mappedWithPath:
		cause = "aws-auth lists it with its path, and so matches nobody"
	case !mapped:
		cause = "it has no access entry, and aws-auth does not map it"
	case !mapping.IsNode() || !strings.HasPrefix(mapping.Username, "system:node:"),
		d.pool.isWindows() && !slices.Contains(mapping.Groups, "eks:kube-proxy-windows"):
		cause = "aws-auth maps it, but not with the username and the groups of a node"
	default:
		return
	}
	d.add(sure, checkNodeAccess, r.object(), cause, fix)
}
