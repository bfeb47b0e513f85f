// Package handover writes the end of an imported program: the commands that make the tool that made a cluster forget
// what the program adopts. None of them deletes anything in the cluster or of it.
package handover

import (
	"regexp"
	"slices"
	"strings"
)

// Kind is a kind of AWS object.
type Kind string

// The kinds that a program adopts.
const (
	Cluster                Kind = "cluster"
	NodeGroup              Kind = "node group"
	AutoScalingGroup       Kind = "Auto Scaling group"
	FargateProfile         Kind = "Fargate profile"
	Addon                  Kind = "add-on"
	AccessEntry            Kind = "access entry"
	PodIdentityAssociation Kind = "Pod Identity association"
	IdentityProvider       Kind = "identity provider"
	Capability             Kind = "capability"
	OIDCProvider           Kind = "OIDC provider"
)

// The kinds that a cluster uses, and that stay the user's.
const (
	Role            Kind = "role"
	InstanceProfile Kind = "instance profile"
	LaunchTemplate  Kind = "launch template"
	SecurityGroup   Kind = "security group"
	Key             Kind = "KMS key"
	LogGroup        Kind = "log group"
)

func keptKinds() []Kind {
	return []Kind{Role, InstanceProfile, LaunchTemplate, SecurityGroup, Key, LogGroup}
}

// Object is something that the program adopts, or that the cluster uses.
type Object struct {
	Kind Kind
	// Name is the principal's ARN for an access entry, the id for an association, a template or a security group, the
	// ARN for an OIDC provider or a key, and otherwise the name.
	Name string
	// Policies are the ARNs of an access entry's policies, each of which other tools hold as a resource of its own.
	Policies []string
	// Tags are all of the object's, those that start with "aws:" too.
	Tags map[string]string
}

// Indent starts each line that is shell, and no other.
const Indent = "    "

// Lines returns the text, with no comment marks and no line break inside a line. One of the objects is the cluster.
func Lines(region string, objects []Object) []string {
	at := slices.IndexFunc(objects, func(o Object) bool { return o.Kind == Cluster })
	if at < 0 {
		return nil
	}
	cluster, stacks := objects[at], stacksOf(objects[at], objects)
	terraform := madeByTheModule(cluster, objects)
	pulumi := strings.HasSuffix(cluster.Tags["Name"], "-eksCluster") // Unless its program sets a Name.
	unknown := !terraform && !pulumi && stackOf(cluster, cluster) == ""

	lines := split("After the first `pulumi up`, make the tool that made this cluster forget it. This deletes nothing.")
	if unknown {
		lines = append(lines, "No tag says which tool that was. After the AWS CLI or the console, do nothing.")
	}
	if terraform || pulumi || unknown {
		lines = append(lines, wrap(Indent+"ids=(", Indent+"  ", quoteAll(stateIDs(cluster.Name, objects)), " ")...)
		lines[len(lines)-1] += ")"
	}
	if terraform || unknown {
		lines = append(lines, terraformLines(objects)...)
	}
	if pulumi || unknown {
		lines = append(lines, pulumiLines()...)
	}
	lines = append(lines, otherStackLines(cluster, objects, stacks)...)
	if len(stacks) > 0 || unknown {
		lines = append(lines, cloudFormationLines(region, cluster, stacks)...)
	}
	return append(lines, keptLines(objects)...)
}

// madeByTheModule knows terraform-aws-eks by its tag. Not every version sets that, so also by the name that it gives
// the cluster's role, which ends in Terraform's time stamp and counter.
func madeByTheModule(cluster Object, objects []Object) bool {
	role := regexp.MustCompile("^" + regexp.QuoteMeta(cluster.Name) + `-cluster-\d{18}[0-9a-f]{8}$`)
	return cluster.Tags["terraform-aws-modules"] != "" ||
		slices.ContainsFunc(objects, func(o Object) bool { return o.Kind == Role && role.MatchString(o.Name) })
}

func keptLines(objects []Object) []string {
	lines := split(`

Roles, launch templates, security groups, the KMS key, the log group and the VPC stay yours, and outlast a destroy.
The other tool must not destroy them while the cluster uses them. Without its key, a cluster is lost for good.`)
	for _, kind := range keptKinds() {
		var names []string
		for _, o := range objects {
			if o.Kind == kind && o.Name != "" {
				names = append(names, o.Name)
			}
		}
		slices.Sort(names)
		if len(names) > 0 {
			lines = append(lines, wrap("- "+string(kind)+": ", "  ", quoteAll(slices.Compact(names)), ", ")...)
		}
	}
	return lines
}
