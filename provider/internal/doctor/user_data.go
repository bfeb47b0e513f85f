package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/authority"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/userdata"
)

// methodOfImage is what an image of AWS's reads, by its name in lower case. It is NoMethod for any other.
// Assumed: AWS keeps to these names.
func methodOfImage(name string) userdata.Method {
	switch {
	case strings.HasPrefix(name, "amazon-eks-node-al2023-"):
		return userdata.ByNodeConfig
	case strings.HasPrefix(name, "amazon-eks-"):
		return userdata.ByScript
	case strings.HasPrefix(name, "bottlerocket-aws-k8s-"):
		return userdata.ByBottlerocketTOML
	case strings.HasPrefix(name, "windows_server-") && strings.Contains(name, "eks_optimized"):
		return userdata.ByPowerShell
	}
	return userdata.NoMethod
}

// checkUserData leaves out a version of a template from which nothing more is launched, unless its instances fail.
func (d *diagnosis) checkUserData() {
	if d.pool.amiType().PublishedByEKS() {
		for _, key := range slices.Sorted(maps.Keys(d.pool.managed.Labels)) {
			if spec.KubeletRefusesLabel(key) {
				d.causes = append(d.causes, areaNodes.explained(checkUserData, d.pool.name,
					key+": "+spec.KubeletLabelAdvice))
			}
		}
	}
	for _, l := range d.pool.launches {
		failing := slices.ContainsFunc(d.pool.instances, func(i ec2types.Instance) bool {
			tags, node := awsapi.EC2Tags(i.Tags), d.nodeOfInstance[*i.InstanceId]
			return tags[templateIDTag] == l.id && tags[templateVersionTag] == l.version && d.sawNodes &&
				isRunning(i) && (node == nil || !isReady(node))
		})
		switch {
		case l.gone && l.next:
			d.add(sure, checkLaunch, l.object, "it does not exist", "Move the group to a template that does")
		case l.data != nil && (l.next || failing) && !d.pool.karpenter:
			d.checkBootstrap(l)
		}
	}
	d.checkAgeOfTrust()
}

func (d *diagnosis) checkBootstrap(l *launch) {
	b := l.bootstrap
	const replace = ", and replace the instances"
	for _, fault := range b.Faults {
		d.add(sure, checkUserData, l.object, "its user data keeps the kubelet from starting: "+fault,
			"Mend that"+replace)
	}
	if !d.pool.joinsByItself() {
		return
	}
	image := aws.ToString(l.data.ImageId)
	if image == "" && len(d.pool.instances) > 0 {
		image = aws.ToString(d.pool.instances[0].ImageId)
	}
	switch needed := methodOfImage(d.imageNames[image]); {
	case needed != userdata.NoMethod && b.Method != needed && (!b.Opaque || d.failsToJoin()):
		d.add(!b.Opaque, checkUserData, l.object,
			fmt.Sprintf("image %s joins by %s, and the user data has none", image, needed),
			"Write that kind of user data"+replace)
	case b.Method == userdata.NoMethod && d.failsToJoin():
		d.add(suspect, checkUserData, l.object, "nothing in its user data is known to have a node join",
			"Give it a NodeConfig, or what else image "+image+" reads"+replace)
	case len(b.Missing) > 0 && len(b.Faults) == 0 && (!b.Opaque || d.failsToJoin()):
		d.add(!b.Opaque, checkUserData, l.object, fmt.Sprintf("its user data has %s without %s", b.Method,
			strings.Join(b.Missing, ", ")), "Fill them in from `aws eks describe-cluster`"+replace)
	}
	for _, setting := range []struct{ what, given, live string }{
		{"cluster name", b.Name, d.name()},
		{"endpoint", b.Endpoint, aws.ToString(d.cluster.Endpoint)},
		{"service CIDR", b.ServiceRange, awsapi.ServiceCIDR(d.cluster)},
	} {
		given := strings.TrimSuffix(setting.given, "/")
		if given != "" && setting.live != "" && !strings.EqualFold(given, setting.live) {
			d.add(!b.Opaque, checkUserData, l.object, "the "+setting.what+" in its user data is not the cluster's",
				"Set it to "+setting.live+replace)
		}
	}
	bundle := awsapi.TrustBundle(d.cluster)
	if given := b.CertificateAuthority; given != "" && bundle != "" &&
		(!authority.Overlap(given, bundle) || d.authorities.LacksSigner(given)) {
		d.add(!b.Opaque, checkAuthority, l.object,
			"the certificate authority in its user data is not the one that signs for the cluster",
			"Copy certificateAuthority from `aws eks describe-cluster`"+replace)
	}
}

// checkAgeOfTrust is for nodes whose user data is not to be read here. They trust what the cluster had at the time.
// https://docs.aws.amazon.com/eks/latest/userguide/certificate-authority-rotation.html
func (d *diagnosis) checkAgeOfTrust() {
	signer := d.authorities.Signer()
	isOlder := func(i ec2types.Instance) bool { return aws.ToTime(i.LaunchTime).Before(signer.CreatedAt) }
	groupIsOlder := d.pool.managed != nil && aws.ToTime(d.pool.managed.CreatedAt).Before(signer.CreatedAt)
	fails := d.failsToJoin() || len(d.silent()) > 0
	named := slices.ContainsFunc(d.causes, func(f Finding) bool { return f.Check == checkAuthority })
	if d.authorities.Phase == authority.Activated && fails && !named &&
		(groupIsOlder || slices.ContainsFunc(d.pool.instances, isOlder)) {
		d.add(suspect, checkAuthority, "certificate authority "+signer.ID,
			"it has been activated, and nodes that were set up before it was made do not trust it",
			"Replace those nodes, by `aws eks update-nodegroup-version` for a managed group. "+
				"Or activate "+d.authorities.Outgoing.ID+" again")
	}
}
