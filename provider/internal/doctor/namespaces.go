package doctor

import (
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

func (e *examination) judgeNamespaces() {
	for _, t := range e.terminating {
		object := "namespace " + t.name
		symptom := object + " is stuck Terminating"
		blamed := e.blameWebhooks(symptom, t.Status)
		blamed = e.blame(symptom, func(f Finding) bool {
			version, group, _ := strings.Cut(strings.TrimPrefix(f.Object, "APIService "), ".")
			return f.Check == checkAPIService && strings.Contains(t.Status, group+"/"+version)
		}) || blamed
		about := func(cause, fix string) Finding { return areaWorkloads.finding(checkNamespace, object, cause, fix) }
		switch {
		case len(t.Finalizers) > 0:
			cause := "it is stuck Terminating on the finalizers " + report.JoinFew(t.Finalizers)
			if len(t.held) > 0 {
				cause += ", of " + report.JoinFew(t.held)
			}
			e.findIf(t.Overdue || t.Failed || !e.allRun(t.Controllers()), about(cause,
				"Bring their controller back. If it is gone for good, clean up what it made, and remove them with "+
					"`kubectl -n "+t.name+` patch OBJECT --type merge -p '{"metadata":{"finalizers":null}}'`+"`"))
		case blamed:
		case len(t.OwnFinalizers) > 0 && len(t.Remaining) == 0:
			e.find(about("it is stuck Terminating on its own finalizers "+report.JoinFew(t.OwnFinalizers),
				"Bring their controller back. If it is gone for good, remove them from the namespace"))
		case t.Failed || t.Overdue:
			e.find(about(t.Status, "Mend what it names. A pod of a node that does not report needs "+
				"`kubectl delete pod --force`"))
		default:
			e.remark(about(t.Status, "Run this again in a minute"))
		}
	}
}

// allRun reports whether each of the controllers is known, and has a ready pod.
func (f *facts) allRun(controllers []string) bool {
	return !slices.ContainsFunc(controllers, func(name string) bool {
		return name == "" || !slices.ContainsFunc(f.workloads, func(w *workload) bool {
			return strings.Contains(w.Name, name) && w.ready > 0
		})
	})
}
