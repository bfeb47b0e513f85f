// Package sandbox runs a local Amazon EKS.
package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"

	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
)

type Options struct {
	Speed  float64
	Seed   int64
	Faults map[string]string
	BinDir string
}

type Network struct {
	VPCID                     string
	Private, Public, Isolated []string
}

type Event = journal.Event

type Sandbox struct{}

var errUnbuilt = errors.New("sandbox: not implemented")

func Start(context.Context, Options) (*Sandbox, error)     { return nil, errUnbuilt }
func (*Sandbox) Close() error                              { return errUnbuilt }
func (*Sandbox) Env() []string                             { return nil }
func (*Sandbox) AWS() aws.Config                           { return aws.Config{} }
func (*Sandbox) Network() Network                          { return Network{} }
func (*Sandbox) Events() []Event                           { return nil }
func (*Sandbox) Leaks(context.Context) ([]string, error)   { return nil, errUnbuilt }
func (*Sandbox) SetFault(name, value string) error         { return errUnbuilt }
func (*Sandbox) ClearFault(name string)                    {}
func (*Sandbox) Kube(cluster string) (*rest.Config, error) { return nil, errUnbuilt }
func (*Sandbox) Advance(time.Duration)                     {}
