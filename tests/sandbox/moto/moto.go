// Package moto runs the moto server, which holds the state of every AWS service but EKS.
package moto

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/eksready/pulumi-eksready/tests/sandbox/process"
	"github.com/eksready/pulumi-eksready/tests/sandbox/wire"
	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

// Server is a running moto.
type Server struct {
	ctx     context.Context
	url     string
	process *process.Process
	client  http.Client
	// turn keeps calls apart, since moto's models have no locks.
	turn sync.Mutex
}

// Start runs moto and waits until it listens.
func Start(ctx context.Context, w *world.World) (*Server, error) {
	ports, err := process.FreePorts(1)
	if err != nil {
		return nil, err
	}
	env := []string{
		"MOTO_IAM_LOAD_MANAGED_POLICIES=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false",
		"AWS_EC2_METADATA_DISABLED=true", "PYTHONWARNINGS=ignore",
	}
	running, err := process.Start(w.Dir, w.Tool("moto_server"), env, "-H", "127.0.0.1", "-p", strconv.Itoa(ports[0]))
	if err != nil {
		return nil, err
	}
	if err := running.Await(ctx, func() bool { return process.Accepts(ports[0]) }); err != nil {
		running.Kill()
		return nil, err
	}
	return &Server{
		ctx: w.Context(), url: fmt.Sprintf("http://127.0.0.1:%d", ports[0]), process: running,
		client: http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}, nil
}

// Close ends the server.
func (s *Server) Close() { s.process.Kill() }

// Handle passes a call on. Like AWS, it finishes the call even if the caller has left.
func (s *Server) Handle(r *wire.Request) *wire.Response {
	response, err := s.send(r)
	if err != nil {
		return r.Refuse(wire.Errorf(http.StatusInternalServerError, "InternalFailure", "moto: %v", err))
	}
	return response
}

func (s *Server) send(r *wire.Request) (*wire.Response, error) {
	body := r.Body
	if r.Form != nil {
		body = []byte(r.Form.Encode())
	}
	request, err := http.NewRequestWithContext(s.ctx, r.HTTP.Method, s.url+r.HTTP.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = r.HTTP.Header.Clone(), r.HTTP.Host
	request.Header.Set("X-Moto-Account-Id", r.Caller.Account)

	s.turn.Lock()
	defer s.turn.Unlock()
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	return &wire.Response{Status: response.StatusCode, Header: response.Header, Body: answer}, err
}
