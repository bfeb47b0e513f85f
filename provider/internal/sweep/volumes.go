package sweep

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// volumeDeletableTagValue is the second proof for a volume, which has no VPC.
func (s *Sweep) volumeDeletableTagValue() string { return s.Cluster + "/" + s.VpcID }

func (s *Sweep) taggedDeletable(tags map[string]string) bool {
	return tags[ownership.VolumeDeletableTag] == s.volumeDeletableTagValue()
}

// goesByItself reports whether EC2 is deleting the volume, or will with its instance.
func goesByItself(volume types.Volume) bool {
	withInstance := slices.ContainsFunc(volume.Attachments, func(attachment types.VolumeAttachment) bool {
		return aws.ToBool(attachment.DeleteOnTermination)
	})
	return withInstance || volume.State == types.VolumeStateDeleting || volume.State == types.VolumeStateDeleted
}

// persistentVolumeClaimOf reads the tags that the EBS CSI driver sets if it is told the claim.
// https://github.com/kubernetes-sigs/aws-ebs-csi-driver/blob/master/pkg/driver/constants.go
func persistentVolumeClaimOf(tags map[string]string) string {
	const prefix = "kubernetes.io/created-for/pvc/"
	if tags[prefix+"name"] == "" {
		return ""
	}
	return strings.TrimPrefix(tags[prefix+"namespace"]+"/"+tags[prefix+"name"], "/")
}

func (s *Sweep) volumeFindings(found inventory, instances []Finding) (findings []Finding) {
	existing := awsapi.InstanceIDs(found.instances)
	toDelete := idsToDelete(instances)
	for _, volume := range found.volumes {
		tags := awsapi.EC2Tags(volume.Tags)
		proof := s.tagMatcher(tags).volumeProof()
		if proof == "" || goesByItself(volume) {
			continue
		}
		f := s.finding("volume", *volume.VolumeId, proof, tags, func(ctx context.Context) error {
			_, err := s.AWS.EC2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: volume.VolumeId})
			return err
		})
		f.PersistentVolumeClaim = persistentVolumeClaimOf(tags)
		f.keepIf(s.Settings.Volumes != spec.Delete,
			"it holds data (%d GiB), and %s is keep", aws.ToInt32(volume.Size), s.settingName(prop.Volumes))
		f.keepIf(!s.taggedDeletable(tags), "no PersistentVolume with reclaim policy Delete was seen for it")
		for _, attachment := range volume.Attachments {
			instanceID := aws.ToString(attachment.InstanceId)
			f.keepIf(slices.Contains(existing, instanceID) && !toDelete[instanceID], "instance %s uses it", instanceID)
		}
		findings = append(findings, f)
	}
	return findings
}

func (s *Sweep) snapshotFindings(found inventory) (findings []Finding) {
	for _, snapshot := range found.snapshots {
		if proof := s.tagMatcher(awsapi.EC2Tags(snapshot.Tags)).volumeProof(); proof != "" {
			findings = append(findings, Finding{
				Type: "snapshot", ID: *snapshot.SnapshotId, Proof: proof, KeepReason: "snapshots are never deleted",
			})
		}
	}
	return findings
}
