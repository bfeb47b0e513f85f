package apply

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// refusal is our own reason not to write an object. It is safe to show.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// missesPrerequisite reports whether an apply failed for want of the object's kind or namespace.
func missesPrerequisite(err error) bool {
	return errors.Is(err, kube.ErrUnserved) || apierrors.IsNotFound(err)
}

// misfitsSchema is for an unknown field or a wrong type, which the API server reports as its own fault.
func misfitsSchema(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch")
}

// dependsOnOthers matches the reasons that hold only as long as another object does: a policy, or a Service's port.
var dependsOnOthers = regexp.MustCompile(`denied (the )?request|already allocated`)

// isInvalid reports whether the object itself is wrong for its kind.
func isInvalid(err error) bool {
	return misfitsSchema(err) || apierrors.IsInvalid(err) && !dependsOnOthers.MatchString(err.Error())
}

func (a *Applier) hidesReasons(r manifest.ObjectReference) bool {
	return a.Secret || r.BuiltInKind() == manifest.Secret
}

// valuelessReason matches the parts of the API server's reasons that quote no value.
var valuelessReason = regexp.MustCompile(
	`\s\.[\w./-]+: (expected \w+|field not declared in schema)|illegal base64 data|admission webhook "[^"]+" denied`)

// explain makes an error of the API server fit to show, and final unless it may heal.
func (a *Applier) explain(r manifest.ObjectReference, err error) error {
	if misfitsSchema(err) {
		err = errors.New(cmp.Or(errors.Unwrap(err), err).Error())
	}
	if err == nil || isRefusal(err) || wait.Transient(err) || missesPrerequisite(err) {
		return err
	}
	if !a.hidesReasons(r) {
		return errors.New(shortened(err.Error()))
	}
	hints := refusedFields(err)
	if !apierrors.IsInvalid(err) {
		hints = append(hints, strings.TrimSpace(valuelessReason.FindString(err.Error())))
	}
	hint := report.JoinFew(hints)
	if hint != "" {
		hint = " (" + hint + ")"
	}
	return fmt.Errorf("the API server refuses it%s. The manifest is secret, so the whole reason is not shown: "+
		"`kubectl apply --dry-run=server` gives it", hint)
}

func refusedFields(err error) (fields []string) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			if cause.Field != "" && cause.Field != "<nil>" {
				fields = append(fields, cause.Field)
			}
		}
	}
	return fields
}

// shortened cuts the middle out of a long reason, where the API server quotes a whole pod template.
func shortened(reason string) string {
	const kept = 300
	if runes := []rune(reason); len(runes) > 3*kept {
		return string(runes[:kept]) + " … " + string(runes[len(runes)-kept:])
	}
	return reason
}
