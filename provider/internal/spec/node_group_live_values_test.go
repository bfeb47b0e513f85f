package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestScalingOverLiveBounds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		given ScalingConfig
		want  [2]int32
	}{
		{ScalingConfig{}, [2]int32{3, 9}},
		{ScalingConfig{MinSize: new(int32(0))}, [2]int32{0, 9}},
		{ScalingConfig{MinSize: new(int32(12))}, [2]int32{12, 12}},
		{ScalingConfig{MaxSize: new(int32(2))}, [2]int32{2, 2}},
		{ScalingConfig{DesiredSize: new(int32(10))}, [2]int32{3, 10}},
	} {
		least, most := c.given.Over(new(int32(3)), new(int32(9))).Bounds()
		assert.Equal(t, c.want, [2]int32{least, most})
	}
}

func TestUpdateConfigOverLive(t *testing.T) {
	t.Parallel()
	live := UpdateConfig{MaxUnavailablePercentage: 50, UpdateStrategy: "MINIMAL"}
	assert.Equal(t, live, (*UpdateConfig)(nil).Over(live))
	assert.Equal(t, UpdateConfig{MaxUnavailable: 2, UpdateStrategy: "MINIMAL"},
		(&UpdateConfig{MaxUnavailable: 2}).Over(live))
	assert.Equal(t, UpdateConfig{MaxUnavailablePercentage: 50, UpdateStrategy: "DEFAULT"},
		(&UpdateConfig{UpdateStrategy: "DEFAULT"}).Over(live))
}

func TestKeepsImage(t *testing.T) {
	t.Parallel()
	had := []string{"m6i.large"}
	assert.True(t, NodeSettings{InstanceTypes: []string{"c7i.xlarge"}}.KeepsImage("BOTTLEROCKET_x86_64", had, "1.34"))
	assert.True(t, NodeSettings{}.KeepsImage("AL2_x86_64", had, "1.32"))
	assert.False(t, NodeSettings{}.KeepsImage("AL2_x86_64", had, "1.33"))
	assert.False(t, NodeSettings{}.KeepsImage(CustomImage, had, "1.34"))
	assert.False(t, NodeSettings{InstanceTypes: []string{"m7g.large"}}.KeepsImage("BOTTLEROCKET_x86_64", had, "1.34"))
	assert.False(t, NodeSettings{OperatingSystem: AL2023}.KeepsImage("BOTTLEROCKET_x86_64", had, "1.34"))
}
