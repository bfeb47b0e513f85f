package awsapi

import (
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Operations pace the waits for an EKS object to be made and to be deleted. The zero value is for any other object.
//
// Assumed: AWS states no durations. Each RarelyUnder lies well below the shortest that users report. A longer
// operation has a longer Pause, which loses the least time in sum for a given number of calls.
type Operations struct{ Create, Delete wait.Operation }

// OperationsIn is for an object of a cluster that may be made or deleted in seconds, such as an add-on.
func OperationsIn(cluster string) Operations {
	return Operations{
		Create: wait.Operation{Cluster: cluster, RarelyUnder: 5 * time.Second, Pause: 1200 * time.Millisecond},
		Delete: wait.Operation{Cluster: cluster, Pause: time.Second},
	}
}

// ClusterOperations poll a deletion seldom, since the sweep then waits for ENIs that outlast the cluster.
func ClusterOperations(cluster string) Operations {
	return Operations{
		Create: wait.Operation{Cluster: cluster, RarelyUnder: 6 * time.Minute, Pause: 2500 * time.Millisecond},
		Delete: wait.Operation{Cluster: cluster, RarelyUnder: time.Minute, Pause: 5 * time.Second},
	}
}

// NodeGroupOperations are a managed node group's.
func NodeGroupOperations(cluster string) Operations {
	both := wait.Operation{Cluster: cluster, RarelyUnder: time.Minute}
	return Operations{Create: both, Delete: both}
}

// FargateProfileOperations are serial, since EKS works on one profile of a cluster at a time.
func FargateProfileOperations(cluster string) Operations {
	serial := func(rarelyUnder, pause time.Duration) wait.Operation {
		return wait.Operation{Cluster: cluster, RarelyUnder: rarelyUnder, Pause: pause, Serial: true}
	}
	return Operations{
		Create: serial(15*time.Second, 2400*time.Millisecond),
		Delete: serial(time.Minute, 1500*time.Millisecond),
	}
}
