package endpoint

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"

	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

// obstacle is what stops a request before authentication.
type obstacle int

const (
	none obstacle = iota
	hang
	reset
	unavailable
)

// flapping is which requests of one client get through. It starts with a success, and never has three in a row.
var flapping = []bool{true, false, true, true, false}

// networkObstacle stops connections before TLS.
func (e *Endpoint) networkObstacle(condition Condition) obstacle {
	mode, unreachable := e.world.Faults.Value(fault.APIUnreachable)
	switch {
	case condition.Closed || mode == "hang":
		return hang
	case unreachable:
		return reset
	}
	return none
}

// obstacleFor applies the hazards after TLS, so that the journal can say which client they hit.
func (e *Endpoint) obstacleFor(r *http.Request, condition Condition) obstacle {
	if found := e.networkObstacle(condition); found != none {
		return found
	}
	faults, now := e.world.Faults, e.world.Clock.Now()
	answersAt := condition.ActiveAt + faults.Delay(fault.LateAPI, fault.APIReady)
	steadyAt := answersAt + faults.Delay(fault.LateAPI, fault.APIFlapping)
	busy := condition.CreatingProfile && faults.On(fault.FargateRefusals)
	switch {
	case now < answersAt:
		return reset
	case busy && writes(r), (busy || now < steadyAt) && !e.flapsOpen(r):
		return unavailable
	}
	return none
}

func (e *Endpoint) flapsOpen(r *http.Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	turn := e.turns[r.UserAgent()]
	e.turns[r.UserAgent()]++
	return flapping[turn%len(flapping)]
}

// gatedListener keeps from the server the connections that the network would not deliver.
type gatedListener struct {
	net.Listener
	endpoint *Endpoint
}

func (l gatedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		switch l.endpoint.networkObstacle(l.endpoint.cluster.Condition()) {
		case hang:
			go swallow(l.endpoint.world.Context(), conn)
		case reset:
			abort(conn)
		default:
			return conn, nil
		}
	}
}

// swallow never answers, until the client gives up.
func swallow(ctx context.Context, conn net.Conn) {
	defer context.AfterFunc(ctx, func() { abort(conn) })()
	_, _ = io.Copy(io.Discard, conn)
	abort(conn)
}

// abort closes a connection with a TCP reset. It may be closed already.
func abort(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn.(*tls.Conn).NetConn())
}

// resetConnection does not return.
func resetConnection(r *http.Request) {
	abort(r.Context().Value(connectionKey{}).(net.Conn))
	panic(http.ErrAbortHandler)
}
