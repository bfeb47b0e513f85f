// Package policy writes and reads IAM policy documents.
package policy

import (
	"encoding/json"
	"maps"
)

// Statement is one that the provider writes.
type Statement struct {
	Effect    string
	Principal map[string][]string `json:",omitempty"`
	Action    []string
	Resource  []string                       `json:",omitempty"`
	Condition map[string]map[string][]string `json:",omitempty"`
}

// Document encodes a policy.
func Document(statements ...Statement) string {
	text, _ := json.Marshal(map[string]any{"Version": "2012-10-17", "Statement": statements}) // Strings always encode.
	return string(text)
}

// Allow permits actions on some resources.
func Allow(resources []string, actions ...string) Statement {
	return Statement{Effect: "Allow", Action: actions, Resource: resources}
}

// AssumedBy lets a service assume a role, and take more actions on it.
func AssumedBy(service string, more ...string) Statement {
	return Statement{Effect: "Allow", Principal: map[string][]string{"Service": {service}}, Action: append([]string{"sts:AssumeRole"}, more...)}
}

// When adds a condition.
func (s Statement) When(operator, key string, values ...string) Statement {
	conditions := map[string]map[string][]string{operator: {}}
	for other, tests := range s.Condition {
		conditions[other] = maps.Clone(tests)
	}
	conditions[operator][key] = values
	s.Condition = conditions
	return s
}
