// Package kube is the boundary to Kubernetes: clients that sign their own tokens, and the meaning of errors.
package kube

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

// Client talks to one cluster, as the identity of the AWS session.
type Client struct {
	Groups
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	served   servedResources
	// noKeepAlive opens a connection for each call, so that it meets what a new client would.
	noKeepAlive Groups
}

const probeTimeout = 5 * time.Second

// Connect makes a client that verifies the endpoint against the cluster's own CA. It makes no call.
func Connect(session *awsapi.Session, cluster *types.Cluster) (*Client, error) {
	name := aws.ToString(cluster.Name)
	if cluster.Endpoint == nil || cluster.CertificateAuthority == nil {
		return nil, fmt.Errorf("cluster %s is %s and has no endpoint", name, cluster.Status)
	}
	authority, err := base64.StdEncoding.DecodeString(aws.ToString(cluster.CertificateAuthority.Data))
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authority of cluster %s: %w", name, err)
	}
	audience := cmp.Or(awsapi.LocalClusterID(cluster), name)
	tokens := &tokenSource{sign: func(ctx context.Context) (awsapi.Token, error) {
		return session.Token(ctx, audience)
	}}
	config := &rest.Config{
		Host:            aws.ToString(cluster.Endpoint),
		TLSClientConfig: rest.TLSClientConfig{CAData: authority},
		UserAgent:       "eksready",
		Dial:            (&net.Dialer{Timeout: probeTimeout, KeepAlive: 30 * time.Second}).DialContext,
		Timeout:         30 * time.Second,
		QPS:             200,
		Burst:           400,
		WarningHandler:  rest.NoWarnings{},
		WrapTransport: func(next http.RoundTripper) http.RoundTripper {
			return bearerTokenTransport{next: next, tokens: tokens}
		},
	}
	client, err := NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to cluster %s: %w", name, err)
	}
	config.Timeout = probeTimeout
	config.WrapTransport = func(next http.RoundTripper) http.RoundTripper {
		return bearerTokenTransport{next: next, tokens: tokens, noKeepAlive: true}
	}
	if client.noKeepAlive, err = newGroups(*config); err != nil {
		return nil, fmt.Errorf("connecting to cluster %s: %w", name, err)
	}
	return client, nil
}

// NewClient makes a client that cannot Probe.
func NewClient(config *rest.Config) (client *Client, err error) {
	client = &Client{}
	if client.Groups, err = newGroups(*config); err != nil {
		return nil, err
	}
	if client.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	client.Metadata, err = metadata.NewForConfig(config)
	return client, err
}
