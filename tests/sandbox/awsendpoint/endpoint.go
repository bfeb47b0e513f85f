// Package awsendpoint is the one address for all AWS calls. It knows the caller, records the call, injects faults and
// has the call authorized.
package awsendpoint

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/eksready/pulumi-eksready/tests/sandbox/apimodel"
	"github.com/eksready/pulumi-eksready/tests/sandbox/authorize"
	"github.com/eksready/pulumi-eksready/tests/sandbox/awsproto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
	"github.com/eksready/pulumi-eksready/tests/sandbox/identity"
	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// Handler answers AWS calls.
type Handler interface {
	Handle(*awsproto.Request) *awsproto.Response
}

// RESTHandler answers calls whose operation is in the path.
type RESTHandler interface {
	Handler
	// Identify fills in the request's Action, Name and Cluster.
	Identify(*awsproto.Request)
}

// Call is a recorded AWS call, as offered to an interceptor.
type Call struct {
	Service, Action, Name string
	Mutating              bool
	// Handled is false in the offer before AWS sees the call, and true in the one after.
	Handled bool
	// Accepted is true in the second offer if AWS carried the call out.
	Accepted bool
}

// Verdict is an interceptor's decision. The zero value lets the call go on.
type Verdict struct {
	// Drop closes the connection without an answer.
	Drop bool
	// ErrorCode answers with this AWS error instead.
	ErrorCode string
	// Message and HTTPStatus go with ErrorCode. The status defaults to 400.
	Message    string
	HTTPStatus int
}

// Endpoint is the HTTP handler at AWS_ENDPOINT_URL.
type Endpoint struct {
	Sim      *simulation.Simulation
	Keys     *identity.Keys
	Detector *harm.Detector
	Models   *apimodel.Models
	IAM      *authorize.Authorizer
	EKS      RESTHandler
	Moto     Handler

	AutoScaling Handler

	mu          sync.Mutex
	interceptor func(Call) Verdict
	called      sync.Map // service → true
	buckets     tokenBuckets
	lastReads   sync.Map // request → *awsproto.Response
}

// Intercept sets the function that is offered each recorded call. Nil removes it.
func (e *Endpoint) Intercept(interceptor func(Call) Verdict) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.interceptor = interceptor
}

// Called reports whether anyone has called a service.
func (e *Endpoint) Called(service string) bool {
	_, called := e.called.Load(service)
	return called
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	r, err := awsproto.Parse(httpRequest)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Home = e.Sim.Home
	if r.Service == "eks" {
		e.EKS.Identify(r)
	}
	caller, known, expired := e.Keys.Lookup(r.AccessKey)
	r.Caller = caller
	if known && caller.Kind != identity.Customer {
		answered := e.Detector.ObserveAWS(r)
		response := e.dispatch(r)
		answered(response, journal.Event{})
		response.Write(w)
		return
	}

	call := Call{Service: r.Service, Action: r.Action, Name: r.Name, Mutating: r.Mutating()}
	if verdict := e.askInterceptor(call); verdict != (Verdict{}) {
		e.record(r, cmp.Or(verdict.ErrorCode, "dropped"))
		applyVerdict(verdict, w, r)
		return
	}
	var response *awsproto.Response
	answered := e.Detector.ObserveAWS(r)
	if refusal := e.refusal(r, known, expired); refusal != nil {
		response = r.Refuse(refusal)
	} else {
		response = e.maybeStale(r, e.dispatch(r))
	}
	answered(response, e.record(r, response.Outcome()))
	call.Handled, call.Accepted = true, response.OK()
	if verdict := e.askInterceptor(call); verdict != (Verdict{}) {
		applyVerdict(verdict, w, r)
		return
	}
	response.Write(w)
}

func (e *Endpoint) dispatch(r *awsproto.Request) *awsproto.Response {
	e.called.Store(r.Service, true)
	if refusal := e.Models.CheckRequest(r); refusal != nil {
		return r.Refuse(refusal)
	}
	if response := e.IAM.Answer(r); response != nil {
		return response
	}
	if r.Service == "autoscaling" {
		return e.AutoScaling.Handle(r)
	}
	if r.Service != "eks" {
		return e.Moto.Handle(r)
	}
	response := e.EKS.Handle(r)
	if failure := e.Models.CheckReply(r, response); failure != nil {
		return r.Refuse(failure)
	}
	return response
}

func (e *Endpoint) askInterceptor(call Call) Verdict {
	e.mu.Lock()
	interceptor := e.interceptor
	e.mu.Unlock()
	if interceptor == nil {
		return Verdict{}
	}
	return interceptor(call)
}

func (e *Endpoint) record(r *awsproto.Request, status string) journal.Event {
	return e.Sim.Journal.Add(journal.Event{
		Kind: journal.KindCall, Service: r.Service, Action: r.Action, Name: r.Name, Status: status,
		Cluster: r.Cluster, UserAgent: r.Application(),
	})
}

func applyVerdict(v Verdict, w http.ResponseWriter, r *awsproto.Request) {
	if v.Drop {
		panic(http.ErrAbortHandler) // This is how net/http closes a connection unanswered.
	}
	r.Refuse(&awsproto.Error{
		Status:  cmp.Or(v.HTTPStatus, http.StatusBadRequest),
		Code:    v.ErrorCode,
		Message: cmp.Or(v.Message, "Refused by the sandbox's interceptor"),
	}).Write(w)
}
