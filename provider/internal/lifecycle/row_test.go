package lifecycle

import (
	"errors"
	"fmt"
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

type shown []string

func (s *shown) InfoStatus(text string) { *s = append(*s, "status "+text) }
func (s *shown) Info(text string)       { *s = append(*s, "info "+text) }
func (s *shown) Warning(text string)    { *s = append(*s, "warning "+text) }

func TestARowEndsWithoutAStatus(t *testing.T) {
	for name, test := range map[string]struct {
		muted bool
		act   func(*row)
		want  shown
	}{
		"a status is taken off": {act: func(r *row) { r.InfoStatus("a") }, want: shown{"status a", "status "}},
		"a warning stays": {
			act: func(r *row) { r.InfoStatus("a"); r.Warning("b") }, want: shown{"status a", "warning b"},
		},
		"a late status is dropped": {
			act: func(r *row) { r.end(); r.InfoStatus("a"); r.Info("b") }, want: shown{"info b"},
		},
		"a skipped one is silent": {muted: true, act: func(r *row) { r.Warning("b"); r.InfoStatus("a") }},
	} {
		var got shown
		r := &row{logger: &got, muted: test.muted}
		test.act(r)
		r.end()
		assert.Equal(t, test.want, got, name)
	}
}

func TestAnInterruptionSaysWhatToDoOnce(t *testing.T) {
	bare := inPlainWords(inPlainWords(errors.New("context canceled")))
	assert.EqualError(t, bare, "the run was interrupted. Run the same command again to go on")
	advised := inPlainWords(errors.New("stopped: context canceled. AWS goes on"))
	assert.EqualError(t, advised, "stopped: the run was interrupted. AWS goes on")
	other := errors.New("refused")
	assert.Same(t, other, inPlainWords(other))
}

func TestNoFailureLetsTheEnginePrintAValue(t *testing.T) {
	failures := []*rpc.CheckFailure{{Property: "tags.a", Reason: "is bad"}, {Reason: "so is all"}}
	_, _ = withPathsInReasons(&rpc.CheckResponse{Failures: failures}, nil)
	for i, want := range []string{"tags.a: is bad", "so is all"} {
		assert.Empty(t, failures[i].Property)
		assert.Equal(t, want, failures[i].Reason)
	}
}

func TestDefaultTagsAreBlamedOnlyForTheirOwn(t *testing.T) {
	given := stub.Map(object{"defaults": object{"a": "1", "b": "1"}, "own": object{"b": "2", "c": "2"}})
	problems := prop.Problems{{Path: "tags.a"}, {Path: "tags.b"}, {Path: "tags", Reason: "has 3"}}
	blameDefaultTags(problems, prop.Tags, given.Get("defaults"), given.Get("own"))
	assert.Equal(t, "[defaultTags.a:  tags.b:  tags: has 3, counting 1 from the provider's defaultTags]",
		fmt.Sprint([]prop.Problem(problems)))
}
