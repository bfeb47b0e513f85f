package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

const (
	// longestBetweenSurveys bounds how long a sweep looks at ENIs alone.
	longestBetweenSurveys = 10 * time.Second
	// maxAwaitedENIs keeps their ids within one filter.
	maxAwaitedENIs = 100
)

// onceENIsChange spares a sweep most of its surveys, of ten calls each. While all that it waits for is ENIs that AWS
// has yet to release, and security groups, it asks for those ENIs alone. Every deletion still follows a fresh survey.
func (s *Sweep) onceENIsChange(survey findFunc) findFunc {
	var awaited []string
	var surveyedAt time.Time
	return func(ctx context.Context) ([]Finding, error) {
		if len(awaited) > 0 && time.Since(surveyedAt) < longestBetweenSurveys && s.allStillAttached(ctx, awaited) {
			return nil, wait.NotYet("AWS has yet to release %s", report.JoinFew(awaited))
		}
		findings, err := survey(ctx)
		awaited, surveyedAt = awaitedENIs(findings), time.Now()
		return findings, err
	}
}

// awaitedENIs gives none if anything else is left.
func awaitedENIs(findings []Finding) (ids []string) {
	for _, finding := range findings {
		switch {
		case !finding.toDelete(), finding.Type == securityGroupType:
		case finding.Type == eniType && finding.remove == nil && len(ids) < maxAwaitedENIs:
			ids = append(ids, finding.ID)
		default:
			return nil
		}
	}
	return ids
}

// allStillAttached is false in doubt.
func (s *Sweep) allStillAttached(ctx context.Context, ids []string) bool {
	enis, err := listENIs(ctx, s.AWS, awsapi.Filter("network-interface-id", ids...))
	attached := slices.DeleteFunc(enis, func(eni eniSummary) bool {
		return eni.available || !slices.Contains(ids, eni.id)
	})
	return err == nil && len(attached) == len(ids)
}
