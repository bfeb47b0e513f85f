package rules

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
	"github.com/eksready/pulumi-eksready/tests/sandbox/wire"
)

// interfaceDescription is "ELB <name>" for a classic balancer, and "ELB app/<name>/<id>" or "ELB net/..." for the others.
func interfaceDescription(nameOrARN string) string {
	if _, path, isARN := strings.Cut(nameOrARN, ":loadbalancer/"); isARN {
		return "ELB " + path
	}
	return "ELB " + nameOrARN
}

// createBalancer gives the balancer an interface in each of its subnets.
func createBalancer(c call) (*wire.Response, error) {
	response := c.forward()
	if !response.OK() {
		return response, nil
	}
	description := interfaceDescription(c.Name)
	if arn := response.Text("LoadBalancerArn"); arn != "" {
		description = interfaceDescription(arn)
	}
	facts := map[string]string{account.RequesterFact: "amazon-elb"}
	if c.Form.Get("Type") == "network" {
		facts[account.InterfaceTypeFact] = "network_load_balancer"
	}
	for _, subnet := range c.List("Subnets.member") {
		eni := account.Interface{SubnetID: subnet, Description: description, Groups: c.List("SecurityGroups.member"), Tags: facts}
		if _, err := c.regional.CreateInterface(c.ctx, eni); err != nil {
			return nil, err
		}
	}
	return response, nil
}

// deleteBalancer honours deletion protection, and lets the interfaces go a little after their balancer.
func deleteBalancer(c call) (*wire.Response, error) {
	if arn := c.Form.Get("LoadBalancerArn"); arn != "" {
		described, err := c.regional.ELBv2.DescribeLoadBalancerAttributes(c.ctx, &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &arn})
		if account.NotFound(err) {
			return c.forward(), nil
		} else if err != nil {
			return nil, err
		}
		for _, attribute := range described.Attributes {
			if aws.ToString(attribute.Key) == "deletion_protection.enabled" && aws.ToString(attribute.Value) == "true" {
				return nil, refusal("OperationNotPermitted", "Load balancer '%s' cannot be deleted because deletion protection is enabled", arn)
			}
		}
	}
	interfaces, err := c.regional.Interfaces(c.ctx, "description", interfaceDescription(c.Name))
	if err != nil {
		return nil, err
	}
	response := c.forward()
	if response.OK() {
		c.World.Go(func() {
			c.World.Clock.Sleep(c.ctx, c.World.Faults.Delay(fault.LateInterfaces, fault.BalancerInterfaces))
			for _, eni := range interfaces {
				c.World.Report(c.ctx, "releasing a balancer's interface", c.regional.DeleteInterfaces(c.ctx, *eni.NetworkInterfaceId))
			}
		})
	}
	return response, nil
}
