// Package journal records what happens in a sandbox, in simulated time.
package journal

import (
	"slices"
	"sync"
)

// The kinds of event.
const (
	KindCall  = "call"
	KindState = "state"
)

// Event is one API call or one change of state.
type Event struct {
	// T is simulated seconds since the sandbox started.
	T       float64 `json:"t"`
	Kind    string  `json:"kind"`
	Service string  `json:"service"`
	// Action is a call's operation, or the type of the thing that changed.
	Action string `json:"action"`
	Name   string `json:"name"`
	// Status is "ok" or the error code of a call, or the new state.
	Status string `json:"status"`
	// Cluster is set on EKS and Kubernetes events.
	Cluster string `json:"cluster,omitempty"`
	// Nodegroup is set on the events of a managed node.
	Nodegroup string `json:"nodegroup,omitempty"`
	// UserAgent is set on Kubernetes calls, and on AWS calls is the application id, if there is one.
	UserAgent string `json:"userAgent,omitempty"`
}

// Journal is an append-only list of events, safe for concurrent use.
type Journal struct {
	seconds func() float64
	mu      sync.Mutex
	events  []Event
}

// New returns a journal that stamps events with the given clock.
func New(seconds func() float64) *Journal { return &Journal{seconds: seconds} }

// Add stamps and records an event, and returns it.
func (j *Journal) Add(e Event) Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.T = float64(int64(j.seconds()*1000)) / 1000
	j.events = append(j.events, e)
	return e
}

// Events returns everything so far, oldest first.
func (j *Journal) Events() []Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events)
}
