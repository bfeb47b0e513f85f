package resources

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
)

// LaunchTemplate is an EC2 launch template for a managed node group.
var LaunchTemplate = lifecycle.Custom[launchTemplateArgs, launchTemplateState](lifecycle.Info{
	Name: "LaunchTemplate",
	Description: "A launch template for a managed node group, with IMDSv2 and encrypted disks. An edit makes a new version. " +
		"Import it by the template's name.",
}, launchTemplate{})

type launchTemplate struct{}

type launchTemplateArgs struct {
	Name       string `json:"name,omitempty" is:"replaces,computed,identity" form:"name" min:"3" max:"128" doc:"The template's name. Defaults to namePrefix and a suffix."`
	NamePrefix string `json:"namePrefix,omitempty" is:"initial,identity" doc:"The start of the generated name, unique in the account and region. Defaults to the resource's name."`
	templateContent
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45" doc:"Tags for the template itself. They change in place, with no new version."`
}

// templateContent is the inputs that make up a version.
type templateContent struct {
	InstanceTags map[string]string `json:"instanceTags,omitempty" keys:"tag" form:"tagValue" max:"45" doc:"Tags for instances, volumes and interfaces. A change makes a new version."`
}

type launchTemplateState struct {
	launchTemplateArgs
	lifecycle.Record
	LaunchTemplateID string `json:"launchTemplateId" doc:"The template's id."`
	LatestVersion    string `json:"latestVersion" is:"volatile" doc:"The number of the version that holds these inputs."`
}

func (c templateContent) data() *types.RequestLaunchTemplateData {
	data := &types.RequestLaunchTemplateData{
		// Two hops let pods that are not on the host's network reach the service, as EKS's own template does.
		MetadataOptions: &types.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpEndpoint: "enabled", HttpTokens: "required", HttpPutResponseHopLimit: new(int32(2)),
		},
		BlockDeviceMappings: []types.LaunchTemplateBlockDeviceMappingRequest{{
			DeviceName: new("/dev/xvda"),
			Ebs:        &types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: new(int32(20)), VolumeType: "gp3", Encrypted: new(true), DeleteOnTermination: new(true)},
		}},
	}
	if len(c.InstanceTags) > 0 {
		for _, kind := range []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface} {
			data.TagSpecifications = append(data.TagSpecifications,
				types.LaunchTemplateTagSpecificationRequest{ResourceType: kind, Tags: awsapi.EC2TagList(c.InstanceTags)})
		}
	}
	return data
}

// fingerprint goes into a version's description, so that a resumed run knows the version that it made.
func (c templateContent) fingerprint() string {
	text, _ := json.Marshal(c) // It came from JSON.
	return "eksready " + lifecycle.Digest(string(text))
}

func (s *launchTemplateState) describe(ctx context.Context, op *lifecycle.Op) (types.LaunchTemplate, error) {
	out, err := op.AWS.EC2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{s.Name}})
	if err != nil {
		return types.LaunchTemplate{}, err
	}
	for _, live := range out.LaunchTemplates {
		if s.LaunchTemplateID == "" || s.LaunchTemplateID == aws.ToString(live.LaunchTemplateId) {
			return live, nil
		}
	}
	return types.LaunchTemplate{}, awsapi.ErrGone
}

func (s *launchTemplateState) object(op *lifecycle.Op) object {
	return object{
		op: op, record: &s.Record, what: "launch template " + s.Name, id: s.Name, tag: op.AWS.TagEC2,
		describe: func(ctx context.Context) (awsapi.Condition, error) {
			live, err := s.describe(ctx, op)
			return awsapi.Condition{Ref: aws.ToString(live.LaunchTemplateId), Status: awsapi.Active, Tags: awsapi.EC2Tags(live.Tags)}, err
		},
	}
}

func (l launchTemplate) Create(ctx context.Context, op *lifecycle.Op, s *launchTemplateState) error {
	if s.Name == "" {
		s.Name = steadyName(op, s.NamePrefix, 128)
	}
	err := s.object(op).acquire(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		_, err := op.AWS.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: &s.Name, LaunchTemplateData: s.data(), VersionDescription: new(s.fingerprint()),
			TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeLaunchTemplate, Tags: awsapi.EC2TagList(tags)}},
		})
		return err
	})
	if err != nil {
		return err
	}
	return l.Update(ctx, op, s, s.launchTemplateArgs)
}

func (s *launchTemplateState) latest(ctx context.Context, op *lifecycle.Op) (types.LaunchTemplateVersion, error) {
	return awsapi.Confirmed(ctx, func(ctx context.Context) (types.LaunchTemplateVersion, error) {
		input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &s.LaunchTemplateID, Versions: []string{"$Latest"}}
		out, err := op.AWS.EC2.DescribeLaunchTemplateVersions(ctx, input)
		if err != nil {
			return types.LaunchTemplateVersion{}, err
		}
		if len(out.LaunchTemplateVersions) == 0 {
			return types.LaunchTemplateVersion{}, awsapi.ErrGone
		}
		return out.LaunchTemplateVersions[0], nil
	})
}

func (s *launchTemplateState) use(version types.LaunchTemplateVersion) {
	s.LatestVersion = strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10)
}

func (launchTemplate) Import(id string, s *launchTemplateState) error {
	s.Name = id
	return nil
}

// Read looks at the content on import only: versions cannot change, and one that somebody else adds is not in use.
func (launchTemplate) Read(ctx context.Context, op *lifecycle.Op, s *launchTemplateState) error {
	live, err := s.describe(ctx, op)
	if err != nil {
		return err
	}
	s.LaunchTemplateID, s.Tags = aws.ToString(live.LaunchTemplateId), observed(&s.Record, awsapi.EC2Tags(live.Tags))
	if s.LatestVersion != "" {
		return nil
	}
	version, err := s.latest(ctx, op)
	if err != nil {
		return err
	}
	s.use(version)
	for _, specification := range orZero(version.LaunchTemplateData).TagSpecifications {
		if specification.ResourceType == types.ResourceTypeInstance {
			s.InstanceTags = awsapi.EC2Tags(specification.Tags)
		}
	}
	return nil
}

func (launchTemplate) Lost(ctx context.Context, op *lifecycle.Op, s *launchTemplateState) (bool, error) {
	return s.object(op).lost(ctx)
}

func (s *launchTemplateState) holds(want launchTemplateArgs) bool {
	return s.LatestVersion != "" && s.fingerprint() == want.fingerprint()
}

func (launchTemplate) Plan(_ context.Context, op *lifecycle.Op, s *launchTemplateState, want launchTemplateArgs) error {
	if s != nil && s.holds(want) && op.Known("instanceTags") {
		op.Steady("latestVersion")
	}
	return nil
}

func (launchTemplate) Update(ctx context.Context, op *lifecycle.Op, s *launchTemplateState, want launchTemplateArgs) error {
	id, err := s.object(op).ready(ctx, s.Tags, want.Tags)
	if err != nil || s.holds(want) {
		return err
	}
	s.LaunchTemplateID = id
	version, err := s.latest(ctx, op)
	if err != nil {
		return err
	}
	if aws.ToString(version.VersionDescription) != want.fingerprint() {
		out, err := op.AWS.EC2.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
			LaunchTemplateId: &id, LaunchTemplateData: want.data(), VersionDescription: new(want.fingerprint()),
		})
		if err != nil {
			return fmt.Errorf("making a new version of launch template %s: %w", s.Name, err)
		}
		version = *out.LaunchTemplateVersion
	}
	s.use(version)
	return nil
}

func (launchTemplate) Delete(ctx context.Context, op *lifecycle.Op, s *launchTemplateState) error {
	return s.object(op).remove(ctx, func(ctx context.Context, live awsapi.Condition) error {
		_, err := op.AWS.EC2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &live.Ref})
		return err
	})
}
