package awsapi_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

func TestAddonConfiguration(t *testing.T) {
	for text, want := range map[string]map[string]any{
		"":                        nil,
		"a: 1":                    {"a": 1.0},
		`{"a": "\/\ud83d\ude42"}`: {"a": "/🙂"},
	} {
		values, err := awsapi.AddonConfiguration(&types.Addon{ConfigurationValues: &text})
		assert.NoError(t, err, text)
		assert.Equal(t, want, values, text)
	}
	_, err := awsapi.AddonConfiguration(&types.Addon{AddonName: new("adot"), ConfigurationValues: new("[1]")})
	assert.ErrorContains(t, err, "add-on adot in AWS is not an object")
}
