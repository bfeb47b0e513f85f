package life

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

func TestARefusalNeedsItsObstacle(t *testing.T) {
	const stuck, broken = "error: pod default/web has nowhere to go", "error: it already exists"
	for _, c := range []struct {
		name         string
		errors       []string
		present, met []Obstacle
		unexplained  int
	}{
		{"it is there", []string{stuck, "error: update failed"}, []Obstacle{Workload}, []Obstacle{Workload}, 0},
		{"it is not", []string{stuck}, []Obstacle{Finalizer}, nil, 1},
		{"another error beside it", []string{stuck, broken}, []Obstacle{Workload}, []Obstacle{Workload}, 1},
		{"no reason", nil, []Obstacle{Workload}, nil, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			met, unexplained := Refusals(harness.Outcome{Failed: true, Errors: c.errors}, c.present)
			assert.Equal(t, c.met, met)
			assert.Len(t, unexplained, c.unexplained)
		})
	}
}
