package controlplane

import (
	"io"
	"net"
	"net/http"
	"time"
)

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
- {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`

// egress carries every connection that the API server opens to a webhook, an APIService or a kubelet.
// Pods are not real, so only loopback can be reached, and all else fails as a dead backend does.
type egress struct{ server *http.Server }

func listenForEgress(socket string) (*egress, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	e := &egress{&http.Server{Handler: http.HandlerFunc(tunnel), ReadHeaderTimeout: time.Minute}}
	go func() { _ = e.server.Serve(listener) }() // It ends with close.
	return e, nil
}

func (e *egress) close() { _ = e.server.Close() }

func tunnel(w http.ResponseWriter, r *http.Request) {
	target := r.URL.Host
	if host, _, _ := net.SplitHostPort(target); r.Method != http.MethodConnect || host != "127.0.0.1" {
		http.Error(w, "connection refused", http.StatusServiceUnavailable)
		return
	}
	backend, err := net.Dial("tcp", target)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer func() { _ = backend.Close() }()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// Any error below means that one side has left, which ends the tunnel.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(client, backend)
		_ = client.Close()
	}()
	_, _ = io.Copy(backend, client)
}
