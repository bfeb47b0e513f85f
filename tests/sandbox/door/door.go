// Package door is the one address for all AWS calls. It knows the caller, records the call and injects faults.
package door

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
	"github.com/eksready/pulumi-eksready/tests/sandbox/identity"
	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
	"github.com/eksready/pulumi-eksready/tests/sandbox/wire"
	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

// Handler answers AWS calls.
type Handler interface {
	Handle(*wire.Request) *wire.Response
}

// RESTHandler answers calls whose operation is in the path.
type RESTHandler interface {
	Handler
	// Identify fills in the request's Action, Name and Cluster.
	Identify(*wire.Request)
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

// Door is the HTTP handler at AWS_ENDPOINT_URL.
type Door struct {
	World   *world.World
	Keys    *identity.Keys
	Witness *harm.Witness
	EKS     RESTHandler
	Others  Handler

	mu          sync.Mutex
	interceptor func(Call) Verdict
	called      sync.Map // service → true
	lastReads   sync.Map // request → *wire.Response
}

// Intercept sets the function that is offered each recorded call. Nil removes it.
func (d *Door) Intercept(interceptor func(Call) Verdict) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.interceptor = interceptor
}

// Called reports whether anyone has called a service.
func (d *Door) Called(service string) bool {
	_, called := d.called.Load(service)
	return called
}

func (d *Door) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	r, err := wire.Parse(httpRequest)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if r.Service == "eks" {
		d.EKS.Identify(r)
	}
	caller, known, expired := d.Keys.Lookup(r.AccessKey)
	r.Caller = caller
	if known && caller.Standing != identity.Customer {
		answered := d.Witness.AWS(r)
		response := d.dispatch(r)
		answered(response, journal.Event{})
		response.Write(w)
		return
	}

	call := Call{Service: r.Service, Action: r.Action, Name: r.Name, Mutating: r.Mutating()}
	if verdict := d.offer(call); verdict != (Verdict{}) {
		d.record(r, cmp.Or(verdict.ErrorCode, "dropped"))
		carryOut(verdict, w, r)
		return
	}
	var response *wire.Response
	answered := d.Witness.AWS(r)
	if refusal := d.refusal(r, known, expired); refusal != nil {
		response = r.Refuse(refusal)
	} else {
		response = d.perhapsStale(r, d.dispatch(r))
	}
	answered(response, d.record(r, response.Outcome()))
	call.Handled, call.Accepted = true, response.OK()
	if verdict := d.offer(call); verdict != (Verdict{}) {
		carryOut(verdict, w, r)
		return
	}
	response.Write(w)
}

func (d *Door) dispatch(r *wire.Request) *wire.Response {
	d.called.Store(r.Service, true)
	if r.Service == "eks" {
		return d.EKS.Handle(r)
	}
	return d.Others.Handle(r)
}

func (d *Door) offer(call Call) Verdict {
	d.mu.Lock()
	interceptor := d.interceptor
	d.mu.Unlock()
	if interceptor == nil {
		return Verdict{}
	}
	return interceptor(call)
}

func (d *Door) record(r *wire.Request, status string) journal.Event {
	return d.World.Journal.Add(journal.Event{
		Kind: journal.KindCall, Service: r.Service, Action: r.Action, Name: r.Name, Status: status,
		Cluster: r.Cluster, UserAgent: r.Application(),
	})
}

func carryOut(v Verdict, w http.ResponseWriter, r *wire.Request) {
	if v.Drop {
		panic(http.ErrAbortHandler) // This is how net/http closes a connection unanswered.
	}
	r.Refuse(&wire.Error{
		Status: cmp.Or(v.HTTPStatus, http.StatusBadRequest), Code: v.ErrorCode, Message: cmp.Or(v.Message, "Refused by the sandbox's interceptor"),
	}).Write(w)
}
