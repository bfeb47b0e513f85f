package apply

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

func annotate(s *apiServer, document string, with annotations) {
	live := s.live(document)
	live.SetAnnotations(with)
	live.SetManagedFields(nil)
	if len(with) > 0 {
		o := objects(s.t, document)[0]
		o.SetAnnotations(with)
		text, _ := o.MarshalJSON()
		delete(s.objects, keyOf(o.Reference()))
		s.applyAs(fieldManager, string(text))
	}
}

func TestAWriteRecordsWhoOwnsAnObject(t *testing.T) {
	for name, c := range map[string]struct {
		before, want annotations
		warns        bool
	}{
		"a new object is ours":           {nil, annotations{ours: "C"}, false},
		"ours stays ours":                {annotations{ours: "C"}, annotations{ours: "C"}, false},
		"one that was there is borrowed": {annotations{}, annotations{ours: "C", borrowed: "true"}, false},
		"a predecessor's is taken over":  {annotations{ours: "old"}, annotations{ours: "C"}, false},
		"one that was handed over too":   {annotations{ours: pendingClaim}, annotations{ours: "C"}, false},
		"a rename drops the old name":    {annotations{theirs: "C"}, annotations{ours: "C"}, false},
		"another manifest's is shared":   {annotations{theirs: "D"}, annotations{ours: "C", theirs: "D"}, true},
		"a borrowed one stays borrowed": {
			annotations{ours: "C", borrowed: "true"}, annotations{ours: "C", borrowed: "true"}, false,
		},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			if old := configMap("x", "k: old"); c.before != nil {
				s.deploy(old)
				annotate(s, old, c.before)
			}
			copied := "{apiVersion: v1, kind: ConfigMap, data: {k: new}, " +
				"metadata: {name: x, annotations: {eksready.io/held-by-copied: E}}}"
			require.NoError(t, s.update(s.applier(), "", copied))
			assert.Equal(t, c.want, s.live(copied).GetAnnotations())
			assert.JSONEq(t, `{"k": "new"}`, s.field(copied, "data"))
			assert.Equal(t, c.warns, strings.Contains(s.said(), "another manifest"), s.said())
		})
	}
}

func TestWrite(t *testing.T) {
	x := configMap("x", "k: v")
	withServer(t, "touches only what changed", func(t *testing.T, s *apiServer) {
		s.deploy(x, configMap("z", "k: old"))
		before, after := joined(x, configMap("z", "k: old")), joined(configMap("z", "k: new"), x)
		require.NoError(t, s.update(s.applier(), before, after))
		assert.Equal(t, []string{"write z"}, s.writes)
		assert.NotContains(t, strings.Join(s.calls, " "), "configmaps/x")
	})
	withServer(t, "takes one call for each of many new objects", func(t *testing.T, s *apiServer) {
		var many []string
		for i := range 100 {
			many = append(many, configMap(fmt.Sprint("c", i), "k: v"))
		}
		s.applyAs("other", many[7])
		require.NoError(t, s.update(s.applier(), "", strings.Join(many, "\n---\n")))
		assert.Len(t, s.objects, 100)
		assert.Less(t, len(s.calls), 110)
		assert.Contains(t, s.live(many[7]).GetAnnotations(), borrowed)
		assert.NotContains(t, s.live(many[8]).GetAnnotations(), borrowed)
	})
	withServer(t, "keeps an annotation that came after the plan", func(t *testing.T, s *apiServer) {
		s.deploy(x)
		a, changes := s.applier(), Changes(objects(t, x), objects(t, configMap("x", "k: new")), nil)
		require.NoError(t, a.Plan(s.ctx, changes, true))
		other := s.applier()
		other.Name, other.Claim = "api", "D"
		require.NoError(t, s.update(other, "", x))
		require.NoError(t, a.Write(s.ctx, changes))
		assert.Equal(t, annotations{ours: "C", theirs: "D"}, s.live(x).GetAnnotations())
	})
	withServer(t, "writes what is in doubt only if it differs", func(t *testing.T, s *apiServer) {
		z := configMap("z", "k: v")
		s.deploy(x, z)
		s.patchAs("kubectl-edit", z, "data: {k: edited}")
		a, changes := s.applier(), Changes(objects(t, x, z), objects(t, x, z), []string{"ConfigMap x", "ConfigMap z"})
		require.NoError(t, errors.Join(a.Plan(s.ctx, changes, true), a.Write(s.ctx, changes)))
		assert.Equal(t, []string{"write z"}, s.writes)
	})
	withServer(t, "leaves an object that is going", func(t *testing.T, s *apiServer) {
		s.deploy(x)
		s.live(x).SetDeletionTimestamp(new(metav1.Now()))
		assert.ErrorContains(t, s.update(s.applier(), x, configMap("x", "k: new")), "still being deleted")
		assert.Empty(t, s.writes)
	})
	withServer(t, "waits for a kind to be served", func(t *testing.T, s *apiServer) {
		s.refuseFor(5*time.Second, http.MethodGet, errNotFound)
		require.NoError(t, s.update(s.applier(), "", x))
		assert.NotNil(t, s.live(x))
	})
	withServer(t, "gives up on an unserved kind", func(t *testing.T, s *apiServer) {
		err := s.update(s.applier(), "", object("example.com/v1", "Widget", "x", ""))
		assert.ErrorContains(t, err, "line 1): Widget x: the cluster does not serve this kind")
		assert.False(t, wait.TimedOut(err))
	})
	withServer(t, "falls back on the order of the text", func(t *testing.T, s *apiServer) {
		s.intercept = func(r *http.Request) error {
			if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "parent") {
				time.Sleep(time.Second)
			}
			return nil
		}
		s.admit = func(_, next *unstructured.Unstructured) error {
			if next.GetName() == "child" && len(s.objects) == 0 {
				return apierrors.NewBadRequest("it has no parent")
			}
			return nil
		}
		s.deploy(object("example.com/v1", "Policy", "parent", ""), object("example.com/v1", "Policy", "child", ""))
		assert.Len(t, s.objects, 2)
	})
	withServer(t, "waits out an outage, also if secret", func(t *testing.T, s *apiServer) {
		s.refuseFor(5*time.Second, http.MethodPatch, apierrors.NewServiceUnavailable("no webhook"))
		a := s.applier()
		a.Secret = true
		require.NoError(t, s.update(a, "", x))
		assert.NotNil(t, s.live(x))
	})
}

func invalid(path string, value any, why string) error {
	cause := field.Invalid(field.NewPath(path), value, why)
	return apierrors.NewInvalid(schema.GroupKind{}, "x", field.ErrorList{cause})
}

func TestARefusalIsFinalAndQuotesNoSecret(t *testing.T) {
	for name, refusal := range map[string]error{
		"invalid":  invalid("data.pin", "hunter2", "too short"),
		"mistyped": errors.New("failed to create typed patch object: .data.pin: expected string, got hunter2"),
	} {
		for _, c := range []struct {
			kind          string
			marked, shown bool
		}{{"ConfigMap", false, true}, {"ConfigMap", true, false}, {"Secret", false, false}} {
			withServer(t, fmt.Sprint(name, c), func(t *testing.T, s *apiServer) {
				s.refuseFor(time.Second, http.MethodPatch, refusal)
				a := s.applier()
				a.Secret = c.marked
				err := s.update(a, "", object("v1", c.kind, "x", ""))
				require.ErrorContains(t, err, "data.pin")
				assert.Equal(t, c.shown, strings.Contains(err.Error(), "hunter2"), err)
			})
		}
	}
}

func TestWhatTheServerDerivedGoesWithItsSource(t *testing.T) {
	secret := func(keys string) string { return object("v1", "Secret", "login", "stringData: {"+keys+"}") }
	both, one := secret("current: a, revoked: b"), secret("current: a")
	for name, deploy := range map[string]func(*apiServer){
		"a key of stringData": func(s *apiServer) { s.deploy(both) },
		"a key that was sent as stringData": func(s *apiServer) {
			s.applyAs(fieldManager, strings.Replace(both, "login", "login, annotations: {"+ours+": C}", 1))
		},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			deploy(s)
			s.patchAs("rotator", both, "data: {theirs: Yw==}")
			require.NoError(t, s.update(s.applier(), both, one))
			assert.JSONEq(t, `{"current": "YQ==", "theirs": "Yw=="}`, s.field(one, "data"))
		})
	}
	withServer(t, "defaults of a Deployment", func(t *testing.T, s *apiServer) {
		before := deployment("template: {spec: {serviceAccountName: old}}")
		s.deploy(before)
		merge(s.live(before).Object, objects(t, deployment("template: {spec: {serviceAccount: old}}, "+
			"strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}"))[0].Object)
		after := deployment("strategy: {type: Recreate}, template: {spec: {hostPID: true}}")
		require.NoError(t, s.update(s.applier(), before, after))
		assert.JSONEq(t, `{"strategy": {"type": "Recreate"}, "template": {"spec": {"hostPID": true}}}`,
			s.field(before, "spec"))
	})
}
