// Package e2e tests the provider under the real Pulumi CLI, on the sandbox. Tests judge by what
// AWS and Kubernetes hold. A cluster is costly, so the subtests of a test share one and run in order.
package e2e
