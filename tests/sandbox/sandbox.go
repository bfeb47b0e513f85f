// Package sandbox runs a local Amazon EKS: real Kubernetes control planes and moto behind one AWS endpoint,
// with the delays and refusals of the real service. Several sandboxes can run in one process.
//
// docs/sandbox.md describes the faults, and what is modelled.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/door"
	"github.com/eksready/pulumi-eksready/tests/sandbox/eks"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
	"github.com/eksready/pulumi-eksready/tests/sandbox/identity"
	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
	"github.com/eksready/pulumi-eksready/tests/sandbox/moto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/process"
	"github.com/eksready/pulumi-eksready/tests/sandbox/rules"
	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

// DefaultSpeed brings a small cluster up in about 20 seconds.
const DefaultSpeed = 100

// Options configure a sandbox. The zero value works for a program that lies in bin/.
type Options struct {
	// Speed is simulated seconds per real second. Zero means DefaultSpeed.
	Speed float64
	// Seed decides which calls the faults that take a share hit.
	Seed int64
	// Faults are set from the start. An empty value means the fault's default.
	Faults map[string]string
	// BinDir holds the plugin and tools/. It defaults to the folder of this executable.
	BinDir string
}

type (
	// Network is the seeded VPC.
	Network = account.Network
	// Event is one API call or one change of state.
	Event = journal.Event
	// Call is a recorded AWS call, as offered to an interceptor.
	Call = door.Call
	// Verdict is an interceptor's decision. The zero value lets the call go on.
	Verdict = door.Verdict
)

// Sandbox is a running local EKS.
type Sandbox struct {
	world   *world.World
	moto    *moto.Server
	server  *http.Server
	door    *door.Door
	account *account.Account
	eks     *eks.Service
	witness *harm.Witness

	url                string
	deployer, observer aws.Credentials
	network            Network
	close              func() error
}

// Start runs a sandbox until Close. The context bounds only the start.
func Start(ctx context.Context, o Options) (*Sandbox, error) {
	if speed := o.Speed; !(speed >= 0 && speed <= 1e5) {
		return nil, fmt.Errorf("the speed must be above 0 and at most 100000, not %v", speed)
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	binDir, err := filepath.Abs(cmp.Or(o.BinDir, filepath.Dir(executable)))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "eks-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{world: world.New(cmp.Or(o.Speed, DefaultSpeed), o.Seed, dir, binDir, os.Stderr), witness: harm.New()}
	s.close = sync.OnceValue(s.stop)
	if err := s.start(ctx, o.Faults); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, faults map[string]string) (err error) {
	for name, value := range faults {
		if err := s.SetFault(name, value); err != nil {
			return err
		}
	}
	if s.moto, err = moto.Start(ctx, s.world); err != nil {
		return err
	}
	keys, err := s.openDoor()
	if err != nil {
		return err
	}
	if _, s.deployer, err = s.account.SeedUser(ctx, "deployer"); err != nil {
		return err
	}
	observerARN, observerKeys, err := s.account.SeedUser(ctx, "observer")
	if err != nil {
		return err
	}
	s.observer = observerKeys
	keys.Add(s.observer, identity.Caller{Standing: identity.Observer, Account: world.AccountID, PrincipalARN: observerARN})
	if s.network, err = s.account.SeedNetwork(ctx); err != nil {
		return err
	}
	return errors.Join(s.account.MarkSeeded(ctx), s.linkCommand(), s.preparePulumi(ctx))
}

func (s *Sandbox) openDoor() (*identity.Keys, error) {
	listener, err := process.Listen()
	if err != nil {
		return nil, err
	}
	s.url = "http://" + listener.Addr().String()
	keys := identity.NewKeys(s.world.Clock, listener.Addr().String())
	awsItself := aws.Credentials{AccessKeyID: "AKIA" + strings.ToUpper(world.Hex(16)), SecretAccessKey: world.Hex(40)}
	keys.Add(awsItself, identity.Caller{Standing: identity.Service, Account: world.AccountID})

	s.account = account.New(s.world, account.Config(s.url, awsItself))
	s.eks = eks.New(s.world, s.account, keys, s.witness)
	s.door = &door.Door{
		World: s.world, Keys: keys, Witness: s.witness, EKS: s.eks,
		Others: &rules.Rules{World: s.world, Moto: s.moto, Account: s.account, Keys: keys},
	}
	s.server = &http.Server{Handler: s.withControl(s.door), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // It ends with Close.
	return keys, nil
}

// Close stops every process and removes every file of the sandbox.
func (s *Sandbox) Close() error { return s.close() }

func (s *Sandbox) stop() error {
	s.world.Stop()
	var serverErr error
	if s.server != nil {
		serverErr = s.server.Close()
	}
	if s.moto != nil {
		s.moto.Close()
	}
	return errors.Join(serverErr, os.RemoveAll(s.world.Dir))
}

// AWS is the configuration of an observer, whose calls are not recorded and meet no fault and no paging limit.
func (s *Sandbox) AWS() aws.Config { return account.Config(s.url, s.observer) }

// Deployer is the configuration of the identity in Env, whose calls are recorded and meet everything.
func (s *Sandbox) Deployer() aws.Config { return account.Config(s.url, s.deployer) }

// Network is the seeded VPC.
func (s *Sandbox) Network() Network { return s.network }

// Events returns everything that has happened, oldest first.
func (s *Sandbox) Events() []Event { return s.world.Journal.Events() }

// Leaks lists what exists in the home region beyond the seeded account, and what of that account has vanished or
// changed, one "service:type id (hint)" each.
func (s *Sandbox) Leaks(ctx context.Context) ([]string, error) {
	others, err := s.account.Leaks(ctx, s.door.Called)
	return slices.Concat(s.eks.Leaks(), others), err
}

// Harm lists the harm done so far to the clusters that still exist, oldest first.
func (s *Sandbox) Harm() []harm.Finding { return s.witness.Findings() }

// SetFault sets a fault. An empty value means its default. An unknown name is an error that lists the known ones.
func (s *Sandbox) SetFault(name, value string) error { return s.world.Faults.Put(name, value) }

// ClearFault removes a fault.
func (s *Sandbox) ClearFault(name string) { s.world.Faults.Clear(name) }

// Kube is an administrator's way in to a cluster, past its endpoint and so past every hazard and fault.
func (s *Sandbox) Kube(cluster string) (*rest.Config, error) { return s.eks.Kube(cluster) }

// Advance jumps the simulated clock forward. It also ages the tokens and role sessions that exist.
func (s *Sandbox) Advance(d time.Duration) { s.world.Clock.Advance(d) }

// Intercept offers each recorded AWS call to a function, before AWS handles it and again after.
// The function may block, and is called concurrently. Nil removes it.
func (s *Sandbox) Intercept(interceptor func(Call) Verdict) { s.door.Intercept(interceptor) }
