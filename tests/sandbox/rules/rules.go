// Package rules adds to moto the refusals and side effects of AWS that it lacks.
package rules

import (
	"context"
	"errors"
	"net/http"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/identity"
	"github.com/eksready/pulumi-eksready/tests/sandbox/moto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/wire"
	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

// Rules answers every call that is not for EKS.
type Rules struct {
	World   *world.World
	Moto    *moto.Server
	Account *account.Account
	Keys    *identity.Keys
}

// call is one request on its way to moto.
type call struct {
	*Rules
	*wire.Request
	ctx context.Context
	// regional is the account in the call's region.
	regional *account.Account
}

// A rule answers a call, usually by way of forward.
type rule func(call) (*wire.Response, error)

var byOperation = map[string]rule{
	"ec2:DeleteSecurityGroup":       deleteSecurityGroup,
	"ec2:DeleteSubnet":              deleteSubnet,
	"ec2:DeleteNetworkInterface":    deleteInterface,
	"ec2:DetachNetworkInterface":    detachInterface,
	"ec2:TerminateInstances":        terminateInstances,
	"ec2:CreatePlacementGroup":      createPlacementGroup,
	"ec2:DescribePlacementGroups":   describePlacementGroups,
	"ec2:DeletePlacementGroup":      deletePlacementGroup,
	"ec2:CreateLaunchTemplate":      createTemplate,
	"ec2:DescribeLaunchTemplates":   filtered("launchTemplates/item", tagKeyFilter, describeTemplates),
	"ec2:DescribeSnapshots":         filtered("snapshotSet/item", tagKeyFilter, plain),
	"ec2:DescribeNetworkInterfaces": filtered("networkInterfaceSet/item", interfaceFilters, describeWithFacts("networkInterfaceSet/item", "NetworkInterfaceId")),
	"ec2:DescribeInstances":         describeInstances,
	"ec2:DescribeVolumes":           filtered("volumeSet/item", tagKeyFilter, describeWithFacts("volumeSet/item", "VolumeId")),

	"elasticloadbalancing:CreateLoadBalancer": createBalancer,
	"elasticloadbalancing:DeleteLoadBalancer": deleteBalancer,

	"iam:CreateAccessKey":           createAccessKey,
	"iam:DeleteAccessKey":           deleteAccessKey,
	"iam:ListInstanceProfileTags":   listProfileTags,
	"servicequotas:GetServiceQuota": getQuota,
	"sts:AssumeRole":                assumeRole,
	"ssm:GetParameter":              getParameter,
}

// Handle answers a call.
func (rules *Rules) Handle(r *wire.Request) *wire.Response {
	c := call{Rules: rules, Request: r, ctx: rules.World.Context(), regional: rules.Account}
	apply, special := byOperation[r.Service+":"+r.Action]
	// Rules look things up in the seeded account, so another account gets plain moto.
	if !special || r.Caller.Account != world.AccountID && r.Service != "sts" {
		apply = plain
	} else {
		c.regional = rules.Account.In(r.Region)
	}
	cutPage := c.preparePaging()
	response, err := apply(c)
	if refusal, refused := errors.AsType[*wire.Error](err); refused {
		return r.Refuse(refusal)
	} else if err != nil {
		return r.Refuse(wire.Errorf(http.StatusInternalServerError, "InternalFailure", "%v", err))
	}
	if r.Service == "iam" && r.Mutating() && response.OK() {
		c.noteIAMChange()
	}
	cutPage(response)
	return response
}

func plain(c call) (*wire.Response, error) { return c.forward(), nil }

func (c call) forward() *wire.Response { return c.Moto.Handle(c.Request) }

func (c call) byAWS() bool { return c.Caller.Standing == identity.Service }

func refusal(code, format string, args ...any) error {
	return wire.Errorf(http.StatusBadRequest, code, format, args...)
}
