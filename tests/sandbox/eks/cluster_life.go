package eks

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/addon"
	"github.com/eksready/pulumi-eksready/tests/sandbox/controllers"
	"github.com/eksready/pulumi-eksready/tests/sandbox/controlplane"
	"github.com/eksready/pulumi-eksready/tests/sandbox/endpoint"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fleet"
	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

// parts is what EKS has made for a cluster, and must take away again.
type parts struct {
	securityGroup string
	plane         *controlplane.Plane
	endpoint      *endpoint.Endpoint
	controllers   *controllers.Set
}

// autoModePatience is the real time that Auto Mode gets to clean up. What is protected or still in use then stays.
const autoModePatience = 15 * time.Second

// run is a cluster's whole life.
func (c *cluster) run(selfManaged bool) {
	var made parts
	c.create(&made, selfManaged)
	select {
	case <-c.deleted:
		c.world.Wait(c.ctx, fault.ClusterDelete)
		if made.controllers != nil {
			patience, stop := context.WithTimeout(c.ctx, autoModePatience)
			world.Until(patience, made.controllers.AutoModeIsGone)
			stop()
		}
	case <-c.ctx.Done():
	}
	c.end()
	if made.endpoint != nil {
		made.endpoint.Close()
	}
	if made.plane != nil {
		made.plane.Close()
	}
	if c.ctx.Err() == nil {
		c.vanish(made)
	}
}

func (c *cluster) create(made *parts, selfManaged bool) {
	activeAt := c.world.After(fault.ClusterCreate)
	err := c.build(made, selfManaged)
	c.world.Report(c.ctx, "creating cluster "+c.name, err)
	if _, failing := c.world.Faults.Take(fault.ClusterCreateFailed); failing {
		err = errors.New("an internal error stopped the cluster's creation")
	}
	waiting, stop := context.WithCancel(c.ctx)
	defer stop()
	go func() {
		select {
		case <-c.deleted:
			stop()
		case <-waiting.Done():
		}
	}()
	if err == nil && !c.world.Clock.SleepUntil(waiting, activeAt) {
		return
	}
	c.locked(func() {
		switch {
		case c.Status != types.ClusterStatusCreating:
		case err != nil:
			c.Health.Issues = []types.ClusterIssue{{Code: types.ClusterIssueCodeInternalFailure, Message: new(err.Error())}}
			c.setStatus(types.ClusterStatusFailed)
		default:
			c.Endpoint = &made.endpoint.URL
			c.CertificateAuthority.Data = new(base64.StdEncoding.EncodeToString(made.plane.Authority.PEM))
			c.Identity = &types.Identity{Oidc: &types.OIDC{Issuer: &c.issuer}}
			c.activeAt = c.world.Clock.Now()
			c.setStatus(types.ClusterStatusActive)
		}
	})
}

func (c *cluster) build(made *parts, selfManaged bool) (err error) {
	if err := c.buildNetwork(made); err != nil {
		return err
	}
	if made.plane, err = controlplane.Start(c.life, c.world, c.serviceRange().String(), c.issuer); err != nil {
		return err
	}
	witness := c.witness.Kubernetes(c.world, c.name, made.plane, c.hasOtherCompute)
	nodes, err := fleet.Start(c.life, c.world, c.account, made.plane, fleet.Cluster{
		Name:            c.name,
		OIDCProviderARN: "arn:aws:iam::" + world.AccountID + ":oidc-provider/" + strings.TrimPrefix(c.issuer, "https://"),
		Version:         c.currentVersion, ProfileFor: c.profileFor, PodIdentityRole: c.podIdentityRole,
		NodeEnded: witness.NodeEnded, ProfileEnded: witness.ProfileEnded,
	})
	if err != nil {
		return err
	}
	if made.endpoint, err = endpoint.Open(c.world, c.keys, c.name, c, made.plane, witness); err != nil {
		return err
	}
	made.controllers = &controllers.Set{World: c.world, Account: c.account, Plane: made.plane, Fleet: nodes, Cluster: controllers.Cluster{
		Name: c.name, SecurityGroupID: made.securityGroup, Subnets: c.subnets, Version: c.currentVersion, AutoMode: c.autoModeNow, JoinCheck: c.joinCheck,
	}}
	made.controllers.Start(c.life)
	c.locked(func() { c.plane, c.fleet = made.plane, nodes })
	failures := []error{bindAccessPolicies(c.life, made.plane.Kube), c.writeLogs()}
	if selfManaged {
		for _, name := range addon.SelfManaged {
			software, _ := addon.Find(name)
			installation := c.installationOf(software, software.DefaultVersion(c.currentVersion()))
			failures = append(failures, installation.Apply(c.life, made.plane, "kubectl", addon.Overwrite))
		}
	}
	return errors.Join(failures...)
}

func (c *cluster) buildNetwork(made *parts) (err error) {
	name := fmt.Sprintf("eks-cluster-sg-%s-%d", c.name, rand.Int32())
	made.securityGroup, err = c.account.CreateGroup(c.ctx, c.subnets[0].VPCID, name,
		"EKS created security group applied to ENI that is attached to EKS Control Plane master nodes, as well as any managed workloads.",
		map[string]string{account.OwnedTag(c.name): "owned", "aws:eks:cluster-name": c.name, "Name": name})
	if err != nil {
		return err
	}
	if err := c.account.Admit(c.ctx, made.securityGroup, account.FromGroup(made.securityGroup, "")); err != nil {
		return err
	}
	c.locked(func() { c.ResourcesVpcConfig.ClusterSecurityGroupId = new(made.securityGroup) })
	return c.placeInterfaces()
}

// placeInterfaces puts the control plane into two of the cluster's subnets, and takes it out of where it was.
func (c *cluster) placeInterfaces() error {
	var groups, old []string
	var subnets []account.Subnet
	c.locked(func() {
		groups = append(slices.Clone(c.ResourcesVpcConfig.SecurityGroupIds), *c.ResourcesVpcConfig.ClusterSecurityGroupId)
		subnets = c.subnets[:2]
		old, c.interfaces = c.interfaces, nil
	})
	for _, subnet := range subnets {
		id, err := c.account.CreateInterface(c.ctx, account.Interface{
			SubnetID: subnet.ID, Description: "Amazon EKS " + c.name, Groups: groups, Tags: map[string]string{account.RequesterFact: "amazon-eks"},
		})
		if err != nil {
			return err
		}
		c.locked(func() { c.interfaces = append(c.interfaces, id) })
	}
	return c.account.DeleteInterfaces(c.ctx, old...)
}

// vanish reports the cluster gone, and only then cleans up behind it, as far as it can.
func (c *cluster) vanish(made parts) {
	c.locked(func() {
		delete(c.clusters, c.name)
		for _, name := range sortedKeys(c.addons) {
			c.record("Addon", name, statusDeleted)
		}
		c.record("Cluster", c.name, statusDeleted)
	})
	if c.world.Faults.On(fault.ReturningLogGroup) {
		c.world.Go(func() {
			if c.world.Wait(c.ctx, fault.LogGroupReturn) {
				c.world.Report(c.ctx, "flushing late logs", c.writeLogs())
			}
		})
	}
	c.world.Clock.Sleep(c.ctx, c.world.Faults.Delay(fault.LateInterfaces, fault.ClusterInterfaces))
	c.world.Report(c.ctx, "deleting control plane interfaces", c.account.DeleteInterfaces(c.ctx, c.interfaces...))
	// EKS tries once, and says nothing if the group is still in use.
	if err := c.account.DeleteGroup(c.ctx, made.securityGroup); account.Code(err) != "DependencyViolation" {
		c.world.Report(c.ctx, "deleting the cluster security group", err)
	}
}

// writeLogs creates the log group if logging is on and the group is missing.
func (c *cluster) writeLogs() error {
	var logging bool
	c.locked(func() { logging = len(enabledLogTypes(c.Logging)) > 0 })
	if !logging {
		return nil
	}
	_, err := c.account.Logs.CreateLogGroup(c.ctx, &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new("/aws/eks/" + c.name + "/cluster")})
	if account.Code(err) == "ResourceAlreadyExistsException" {
		return nil
	}
	return err
}

func (c *cluster) currentVersion() string { return c.Condition().Version }

// Condition implements endpoint.Cluster.
func (c *cluster) Condition() endpoint.Condition {
	c.mu.Lock()
	defer c.mu.Unlock()
	condition := endpoint.Condition{Version: *c.Version, ActiveAt: c.activeAt, Closed: !c.admitsFromInternet(callerAddress)}
	for _, profile := range c.profiles {
		condition.CreatingProfile = condition.CreatingProfile || profile.Status == types.FargateProfileStatusCreating
	}
	return condition
}
