// Package readiness decides whether a cluster works. Pure functions judge; thin ones observe.
package readiness

import (
	"context"
	"fmt"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Checker checks one cluster.
type Checker struct {
	AWS      *awsapi.Session
	Cluster  *ekstypes.Cluster
	Evidence spec.Evidence
	// Timeout bounds each check.
	Timeout time.Duration
	// Kube is set once AwaitAPI has succeeded, and stays nil where only AWS's evidence is to be had.
	Kube *kube.Client

	hasFargateProfiles bool
}

func (c *Checker) clusterName() string { return *c.Cluster.Name }

const mendAdvice = "Mend the cause and run `pulumi up` again"

// readyCheck returns nil if the named object is ready.
type readyCheck func(ctx context.Context, name string) error

// waitForEach waits until check has accepted every name once. It believes that an object is gone only after several
// reads in which it is not found.
func (c *Checker) waitForEach(
	ctx context.Context, what string, names []string, check readyCheck, watches ...wait.Watch,
) error {
	remaining := names
	notFoundReads := 0
	allReady := wait.For{What: what, Timeout: c.Timeout, Advice: mendAdvice, Watches: watches}
	return allReady.Until(ctx, func(ctx context.Context) error {
		for len(remaining) > 0 {
			name := remaining[0]
			err := check(ctx, name)
			if awsapi.Gone(err) {
				notFoundReads++
				return c.notFoundError(name, notFoundReads)
			}
			if err != nil {
				return err
			}
			remaining = remaining[1:]
			notFoundReads = 0
		}
		return nil
	})
}

func (c *Checker) notFoundError(name string, reads int) error {
	if reads < awsapi.NotFoundReadsRequired {
		return wait.NotYet("%s is not found", name)
	}
	return fmt.Errorf("%s does not exist in cluster %s. Run `pulumi up --refresh` to make it again",
		name, c.clusterName())
}

// requireActive is RequireActive for a wait that has only EKS to look at.
func (c *Checker) requireActive(what string, status awsapi.ObjectStatus) error {
	err := RequireActive(what, status)
	if wait.Transient(err) {
		return wait.Operation{Cluster: c.clusterName()}.NotYet("%v", err)
	}
	return err
}

// RequireActive judges an EKS object: ACTIVE is good, a failed creation or a deletion cannot heal, and all else may.
func RequireActive(what string, status awsapi.ObjectStatus) error {
	switch {
	case status.Status == awsapi.Active:
		return nil
	case status.CreateFailed(), status.DeletionBegun():
		return fmt.Errorf("%s is %s. Mend the cause and run `pulumi up` again, which replaces it", what, status)
	}
	return wait.NotYet("%s is %s", what, status)
}
