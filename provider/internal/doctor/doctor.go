// Package doctor says what is wrong with any cluster, and why. An observer reads, and changes nothing. Pure functions
// then judge what it saw, and are silent about what it could not see.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

// DefaultTimeout is how long AWS gets. The API server gets two fifths of that.
const DefaultTimeout = 20 * time.Second

// Examine fails only if the cluster cannot be described, the credentials expire, or the context ends.
func Examine(ctx context.Context, session *awsapi.Session, name string, timeout time.Duration) (Report, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	caller, err := session.Caller(limited)
	if errors.Is(err, context.DeadlineExceeded) {
		return Report{}, fmt.Errorf("AWS did not answer within %s. Check the network, or give a longer --timeout",
			timeout)
	} else if err != nil {
		return Report{}, err
	}
	cluster, err := session.Cluster(limited, name, "")
	if awsapi.Gone(err) {
		return Report{}, fmt.Errorf("account %s has no cluster %s in region %s. Check --region and --profile. "+
			"For what a deleted cluster has left, run `eksready leftovers`", caller.AccountID, name, session.Region)
	} else if err != nil {
		return Report{}, fmt.Errorf("describing cluster %s: %w", name, err)
	}
	o := newObserver(session, cluster)
	o.caller = caller.String()
	o.observe(limited, timeout*2/5)
	if err := cmp.Or(o.expired, ctx.Err()); err != nil {
		return Report{}, err
	}
	o.now = time.Now()
	o.report.Region, o.report.TimedOut = session.Region, limited.Err() != nil && len(o.report.Unseen) > 0
	return judge(&o.facts, o.report), nil
}

// facts are what the observer saw.
type facts struct {
	now     time.Time
	caller  string
	cluster *ekstypes.Cluster
	eksFacts
	computeFacts
	networkFacts
	roleFacts
	hybridFacts
	kubernetesFacts
	// sawAllPods is false for a large cluster.
	sawAllPods bool
}

func (f *facts) name() string    { return aws.ToString(f.cluster.Name) }
func (f *facts) version() string { return aws.ToString(f.cluster.Version) }
func (f *facts) vpc() string     { return aws.ToString(f.cluster.ResourcesVpcConfig.VpcId) }

// age is rounded for people.
func (f *facts) age(since time.Time) time.Duration {
	return max(f.now.Sub(since), 0).Round(time.Second)
}

// examination is a report in the making.
type examination struct {
	*facts
	Report
	// accountedFor has the nodes whose state a finding explains.
	accountedFor map[string]bool
}

// judge makes no call. A judge may blame what it sees on the findings of those before it.
func judge(seen *facts, unseen Report) Report {
	e := &examination{seen, unseen, map[string]bool{}}
	e.Cluster, e.Version = e.name(), e.version()
	e.Findings, e.Remarks, e.Unseen = []Finding{}, []Finding{}, append([]Unseen{}, e.Unseen...)
	e.judgeCluster()
	e.judgeAPIServer()
	e.judgeCompute()
	e.judgeHybridNodes()
	e.judgeWebhooks()
	e.judgeAPIServices()
	e.judgeAddons()
	e.judgeWorkloads()
	e.judgeNotReadyNodes()
	e.judgeNamespaces()
	e.judgeBudgets()
	e.judgeUpgrade()
	e.judgeDestroy()
	e.sort()
	return e.Report
}
