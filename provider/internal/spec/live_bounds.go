package spec

import (
	"cmp"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Within takes the bounds that are left out from a live group, in place of their defaults.
func (s ScalingConfig) Within(liveMin, liveMax *int32) ScalingConfig {
	s.MinSize, s.MaxSize = cmp.Or(s.MinSize, liveMin), cmp.Or(s.MaxSize, liveMax)
	return s
}

// LiveBoundProblems are the sizes that do not fit the bounds which Within has filled in.
func (s ScalingConfig) LiveBoundProblems() (problems prop.Problems) {
	problems.Nest(prop.ScalingConfig, s.problems())
	for i := range problems {
		problems[i].Reason += ". A bound that the program leaves out is the live group's"
	}
	return problems
}
