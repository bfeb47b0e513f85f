package awsapi

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// The statuses that all of EKS's objects share.
const (
	Creating = "CREATING"
	Active   = "ACTIVE"
	Degraded = "DEGRADED"
	Deleting = "DELETING"
)

// Condition is what objects of every kind have in common.
type Condition struct {
	// Ref is what the tagging calls take: an ARN, an id or a name.
	Ref    string
	Status string
	Issues []string
	Tags   map[string]string
}

func (c Condition) String() string {
	if len(c.Issues) == 0 {
		return c.Status
	}
	return c.Status + " (" + strings.Join(c.Issues, "; ") + ")"
}

// Stillborn reports whether the creation failed for good, so that the object can only be deleted.
func (c Condition) Stillborn() bool { return c.Status == "CREATE_FAILED" || c.Status == "FAILED" }

// DeletionBegun reports whether AWS has accepted a deletion, which may since have failed.
func (c Condition) DeletionBegun() bool { return c.Status == Deleting || c.Status == "DELETE_FAILED" }

// ClusterCondition summarises a cluster.
func ClusterCondition(cluster *types.Cluster) Condition {
	c := Condition{Ref: aws.ToString(cluster.Arn), Status: string(cluster.Status), Tags: cluster.Tags}
	if cluster.Health != nil {
		for _, issue := range cluster.Health.Issues {
			c.Issues = append(c.Issues, Issue(issue.Code, issue.Message, issue.ResourceIds))
		}
	}
	return c
}

// NodeGroupCondition summarises a node group.
func NodeGroupCondition(group *types.Nodegroup) Condition {
	c := Condition{Ref: aws.ToString(group.NodegroupArn), Status: string(group.Status), Tags: group.Tags}
	if group.Health != nil {
		for _, issue := range group.Health.Issues {
			c.Issues = append(c.Issues, Issue(issue.Code, issue.Message, issue.ResourceIds))
		}
	}
	return c
}

// ProfileCondition summarises a Fargate profile.
func ProfileCondition(profile *types.FargateProfile) Condition {
	c := Condition{Ref: aws.ToString(profile.FargateProfileArn), Status: string(profile.Status), Tags: profile.Tags}
	if profile.Health != nil {
		for _, issue := range profile.Health.Issues {
			c.Issues = append(c.Issues, Issue(issue.Code, issue.Message, issue.ResourceIds))
		}
	}
	return c
}

// AddonCondition summarises an add-on.
func AddonCondition(addon *types.Addon) Condition {
	c := Condition{Ref: aws.ToString(addon.AddonArn), Status: string(addon.Status), Tags: addon.Tags}
	if addon.Health != nil {
		for _, issue := range addon.Health.Issues {
			c.Issues = append(c.Issues, Issue(issue.Code, issue.Message, issue.ResourceIds))
		}
	}
	return c
}
