package awsapi

import (
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"sigs.k8s.io/yaml"
)

// AddonConfiguration reads JSON, and the YAML that other tools may have written.
func AddonConfiguration(live *types.Addon) (values map[string]any, err error) {
	text := []byte(aws.ToString(live.ConfigurationValues))
	if json.Valid(text) { // The YAML parser refuses some of JSON's escapes.
		err = json.Unmarshal(text, &values)
	} else {
		err = yaml.Unmarshal(text, &values)
	}
	if err != nil {
		return nil, fmt.Errorf("the configuration of add-on %s in AWS is not an object", aws.ToString(live.AddonName))
	}
	return values, nil
}
