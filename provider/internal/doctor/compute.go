package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// diagnosis collects what keeps a pool's nodes out. It looks also while they are in, since the next one would not be.
type diagnosis struct {
	*examination
	pool *pool
	census
	// suspects are settings with which nodes may or may not join. They count only if nodes fail for no surer cause.
	causes, suspects []Finding
}

func (d *diagnosis) add(sure bool, check Check, object, cause, fix string) {
	if f := areaNodes.finding(check, object, cause, fix); sure {
		d.causes = append(d.causes, f)
	} else {
		d.suspects = append(d.suspects, f)
	}
}

const sure, suspect = true, false

// mayFailToJoin is true also while a pool's first instances boot. Doubts are then worth a remark.
func (d *diagnosis) mayFailToJoin() bool {
	return d.failsToJoin() || len(d.ready) == 0 && len(d.missing) > 0
}

// failsToJoin is false while an instance may only be booting.
func (d *diagnosis) failsToJoin() bool {
	return d.overdue(d.now) || len(d.ready) == 0 && len(d.silent()) > 0 ||
		slices.ContainsFunc(d.pool.health().Issues, func(issue string) bool {
			return strings.HasPrefix(issue, "NodeCreationFailure") && len(d.notReady) == 0
		})
}

func (e *examination) judgeCompute() {
	for _, f := range e.faultsOfVPC() {
		e.find(f)
	}
	for _, p := range e.pools {
		if health := p.health(); health.DeletionBegun() { // What it needed may have gone before it.
			if readiness.Unhealthy(health) {
				e.find(unhealthy(p))
			}
			continue
		}
		d := &diagnosis{examination: e, pool: p, census: e.censusOf(p)}
		d.checkNetwork()
		d.checkSecurityGroups()
		d.checkRoles()
		d.checkUserData()
		d.checkClusterTag()
		d.checkLaunches()
		d.conclude()
		e.judgePodSubnets(p)
	}
}

func unhealthy(p *pool) Finding {
	return areaNodes.finding(checkComputeHealth, p.name, "it is "+p.health().String(), fixOf(p.health()))
}

// symptomIssue matches the health issues that only follow from a cause.
var symptomIssue = regexp.MustCompile(`^(NodeCreationFailure|Ec2SubnetInvalidConfiguration|Iam\w+NotFound)`)

func (d *diagnosis) conclude() {
	if len(d.causes) == 0 && d.mayFailToJoin() {
		d.suspectImage()
	}
	if len(d.causes) == 0 && d.failsToJoin() {
		d.causes, d.suspects = d.suspects, nil
	}
	for _, f := range d.suspects {
		f.Affects = []string{d.pool.name}
		d.remark(f)
	}
	health, symptoms := d.pool.health(), d.symptoms(d.pool)
	for _, f := range d.causes {
		f.Affects = []string{symptoms}
		if health.CreateFailed() {
			f.Affects[0] += ". Once this is mended, delete it and make it again"
		}
		d.find(f)
	}
	explained := len(d.causes) > 0
	if explained {
		for _, name := range d.silent() {
			d.accountedFor[name] = true
		}
	}
	isOwnIssue := func(issue string) bool { return !symptomIssue.MatchString(issue) }
	switch {
	case readiness.Unhealthy(health) && (!explained || health.Issues == nil ||
		slices.ContainsFunc(health.Issues, isOwnIssue)):
		d.find(unhealthy(d.pool))
	case len(d.missing) > 0 && !explained:
		d.findIf(d.overdue(d.now), areaNodes.finding(checkNotJoined, d.pool.name,
			fmt.Sprintf("an instance has not joined in %s, and nothing that could be checked is wrong",
				d.age(d.oldest)),
			"Joining takes a few minutes. After that, read its log with `aws ec2 get-console-output`", symptoms))
	case health.Status != awsapi.Active && !readiness.Unhealthy(health):
		d.remark(areaNodes.finding(checkComputeHealth, d.pool.name, "it is "+health.Status,
			"Run this again once it is ACTIVE"))
	}
}

// suspectImage names an image that is not EKS's, and from which no node has joined.
func (d *diagnosis) suspectImage() {
	if !d.pool.joinsByItself() {
		return
	}
	for _, instance := range d.missing {
		id := aws.ToString(instance.ImageId)
		hasJoined := func(p *pool) bool {
			return slices.ContainsFunc(p.instances, func(i ec2types.Instance) bool {
				return aws.ToString(i.ImageId) == id && d.nodeOfInstance[*i.InstanceId] != nil
			})
		}
		if methodOfImage(d.imageNames[id]) == "" && len(d.suspects) == 0 && !slices.ContainsFunc(d.pools, hasJoined) {
			d.add(suspect, checkNodeImage, "image "+id,
				"no instance of it has joined, and nothing else that could be checked is wrong",
				"Joining takes a few minutes. After that, see that the image starts a kubelet from this kind of "+
					"user data: `aws ec2 get-console-output --instance-id "+*instance.InstanceId+"`")
		}
	}
}

// https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html#worker-node-fail
func (d *diagnosis) checkClusterTag() {
	tag := clusterTagPrefix + d.name()
	lacksTag := func(i ec2types.Instance) bool { return awsapi.EC2Tags(i.Tags)[tag] == "" }
	joined := len(d.ready)+len(d.notReady) > 0
	lacking := slices.ContainsFunc(d.missing, lacksTag) || !d.sawNodes &&
		slices.ContainsFunc(d.pool.instances, lacksTag)
	if d.pool.isHandMade() && lacking {
		d.add(d.sawNodes && (!joined || !allInstances(d.pool, lacksTag)), checkClusterTag, d.pool.name,
			"its instances lack the tag "+tag, "Have it launch them with that tag, set to owned, and replace them")
	}
}

func allInstances(p *pool, test func(ec2types.Instance) bool) bool {
	return !slices.ContainsFunc(p.instances, func(i ec2types.Instance) bool { return !test(i) })
}

func (d *diagnosis) checkLaunches() {
	group := d.pool.scaling
	if group == nil || len(group.InService()) >= int(aws.ToInt32(group.DesiredCapacity)) {
		return
	}
	progress := fmt.Sprintf("it has %d of %s", len(group.InService()),
		report.Counted(int(aws.ToInt32(group.DesiredCapacity)), "instance"))
	switch {
	case group.Suspends("Launch"):
		d.find(areaNodes.finding(checkLaunch, d.pool.name, progress+", and its process Launch is suspended",
			"Run `aws autoscaling resume-processes --auto-scaling-group-name "+group.Name()+"`"))
	case len(d.pool.failedLaunches) > 0 && !readiness.Unhealthy(d.pool.health()):
		message := aws.ToString(d.pool.failedLaunches[0].StatusMessage)
		d.find(areaNodes.finding(checkLaunch, d.pool.name,
			progress+", and Auto Scaling cannot launch another: "+message,
			launchFix(message, group.InstanceTypes())))
	}
}

// Assumed: the wording, which is that of the troubleshooting guide.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/ts-as-instancelaunchfailure.html
func launchFix(message string, instanceTypes []string) string {
	switch says := strings.ToLower(message); {
	case strings.Contains(says, "limit"), strings.Contains(says, "quota"):
		return "Ask for a higher quota in Service Quotas, or use fewer or smaller instances"
	case strings.Contains(says, "capacity") && len(instanceTypes) > 0:
		return "Give it more zones, or more instance types than " + report.JoinFew(instanceTypes)
	case strings.Contains(says, "capacity"):
		return "Give it more zones, or more instance types"
	}
	return "Mend what the message names, in the group or its launch template. Auto Scaling then tries again"
}
