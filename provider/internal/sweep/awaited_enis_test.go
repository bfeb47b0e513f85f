package sweep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

func TestASweepThatAwaitsOnlyENIsSurveysOnceTheyChange(t *testing.T) {
	eni, group := Finding{Type: eniType, ID: "eni-1"}, Finding{Type: securityGroupType, ID: "sg-1"}
	for name, test := range map[string]struct {
		left                   []Finding
		minSurveys, maxSurveys int
	}{
		"an ENI holds a group": {[]Finding{eni, group, {Type: "volume", KeepReason: "kept"}}, 3, 4},
		"an instance is left":  {[]Finding{eni, {Type: instanceType}}, 30, 70},
		"only a group is left": {[]Finding{group}, 30, 70},
	} {
		var releasedAt time.Time
		s := Sweep{AWS: fakeaws.Session(t, func(any) any {
			live := types.NetworkInterface{NetworkInterfaceId: &eni.ID, Status: types.NetworkInterfaceStatusInUse}
			if time.Now().After(releasedAt) {
				live.Status = types.NetworkInterfaceStatusAvailable
			}
			return &ec2.DescribeNetworkInterfacesOutput{NetworkInterfaces: []types.NetworkInterface{live}}
		})}
		synctest.Test(t, func(t *testing.T) {
			releasedAt = time.Now().Add(25 * time.Second)
			surveys := 0
			find := s.onceENIsChange(func(context.Context) ([]Finding, error) {
				if surveys++; time.Now().After(releasedAt) {
					return nil, nil
				}
				return test.left, nil
			})
			assert.NoError(t, wait.For{}.Until(t.Context(), func(ctx context.Context) error {
				left, err := find(ctx)
				if len(left) > 0 {
					return wait.NotYet("some are left")
				}
				return err
			}))
			assert.Less(t, time.Since(releasedAt), time.Second, name)
			assert.GreaterOrEqual(t, surveys, test.minSurveys, name)
			assert.LessOrEqual(t, surveys, test.maxSurveys, name)
		})
	}
}
