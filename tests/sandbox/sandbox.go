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
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"

	"github.com/eksready/pulumi-eksready/tests/iamdata"
	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/apimodel"
	"github.com/eksready/pulumi-eksready/tests/sandbox/authorize"
	"github.com/eksready/pulumi-eksready/tests/sandbox/autoscaling"
	"github.com/eksready/pulumi-eksready/tests/sandbox/awsendpoint"
	"github.com/eksready/pulumi-eksready/tests/sandbox/eks"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
	"github.com/eksready/pulumi-eksready/tests/sandbox/identity"
	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
	"github.com/eksready/pulumi-eksready/tests/sandbox/moto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/motoproxy"
	"github.com/eksready/pulumi-eksready/tests/sandbox/process"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// DefaultSpeed brings a small cluster up in about 20 seconds.
const DefaultSpeed = 100

var regionName = regexp.MustCompile(`^[a-z]{2}(-gov)?-[a-z]+-\d$`)

// Options configure a sandbox. The zero value works for a program that lies in bin/.
type Options struct {
	// Speed is simulated seconds per real second. Zero means DefaultSpeed.
	Speed float64
	// Seed decides which calls are hit by a fault whose value is a share, such as throttle=0.2.
	Seed int64
	// Faults are set from the start. An empty value means the fault's default.
	Faults map[string]string
	// Region is where clusters run, and decides the partition. It defaults to us-west-2.
	Region string
	// BinDir holds the plugin and tools/. It defaults to the folder of this executable.
	BinDir string

	// Policies are the files of the deployer's IAM policies. With none, it has AdministratorAccess. Each file here and
	// below becomes a managed policy of its name, without ".json", with "arn:aws:" turned into the partition.
	Policies []string
	// Boundary is the file of the deployer's own permissions boundary.
	Boundary string
	// UnattachedPolicies are the files of further policies that the account has, such as a boundary for roles.
	UnattachedPolicies []string
}

type (
	// Network is the seeded VPC.
	Network = account.Network
	// Event is one API call or one change of state.
	Event = journal.Event
	// Call is a recorded AWS call, as offered to an interceptor.
	Call = awsendpoint.Call
	// Verdict is an interceptor's decision. The zero value lets the call go on.
	Verdict = awsendpoint.Verdict
	// Denial is an action that IAM refused.
	Denial = authorize.Denial
)

// Sandbox is a running local EKS.
type Sandbox struct {
	sim         *simulation.Simulation
	moto        *moto.Server
	server      *http.Server
	awsEndpoint *awsendpoint.Endpoint
	account     *account.Account
	eks         *eks.Service
	detector    *harm.Detector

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
	if o.Region != "" && !regionName.MatchString(o.Region) {
		return nil, fmt.Errorf("%q is not the name of a region, as us-west-2 and cn-north-1 are", o.Region)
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
	home := simulation.Home{Region: cmp.Or(o.Region, simulation.DefaultRegion)}
	s := &Sandbox{
		sim:      simulation.New(home, cmp.Or(o.Speed, DefaultSpeed), o.Seed, dir, binDir, os.Stderr),
		detector: harm.New(),
	}
	s.close = sync.OnceValue(s.stop)
	if err := s.start(ctx, o); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, o Options) (err error) {
	for name, value := range o.Faults {
		if err := s.SetFault(name, value); err != nil {
			return err
		}
	}
	if s.moto, err = moto.Start(ctx, s.sim); err != nil {
		return err
	}
	keys, err := s.startAWSEndpoint()
	if err != nil {
		return err
	}
	if _, s.deployer, err = s.account.SeedUser(ctx, Deployer); err != nil {
		return err
	}
	if err := s.seedPolicies(ctx, o); err != nil {
		return err
	}
	observerARN, observerKeys, err := s.account.SeedUser(ctx, "observer")
	if err != nil {
		return err
	}
	s.observer = observerKeys
	observer := identity.Caller{Kind: identity.Observer, Account: simulation.AccountID, PrincipalARN: observerARN}
	keys.Add(s.observer, observer)
	if s.network, err = s.account.SeedNetwork(ctx); err != nil {
		return err
	}
	if err := s.account.SeedDefaultVPC(ctx); err != nil {
		return err
	}
	return errors.Join(s.account.RecordSeeded(ctx), s.linkCommands(), s.preparePulumi(ctx))
}

func (s *Sandbox) startAWSEndpoint() (*identity.Keys, error) {
	models, err := apimodel.Load(s.sim)
	if err != nil {
		return nil, err
	}
	reference, err := iamdata.Open(s.sim.Tool("iam-data"))
	if err != nil {
		return nil, err
	}
	listener, err := process.Listen()
	if err != nil {
		return nil, err
	}
	s.url = "http://" + listener.Addr().String()
	keys := identity.NewKeys(s.sim.Clock, listener.Addr().String())
	serviceKeys := aws.Credentials{
		AccessKeyID:     "AKIA" + strings.ToUpper(simulation.RandomHex(16)),
		SecretAccessKey: simulation.RandomHex(40),
	}
	keys.Add(serviceKeys, identity.Caller{Kind: identity.AWSService, Account: simulation.AccountID})

	asAWS := account.Config(s.url, s.sim.Region, serviceKeys)
	s.account = account.New(s.sim, asAWS)
	s.eks = eks.New(s.sim, s.account, keys, s.detector)
	s.eks.AutoScaling = autoscaling.New(s.sim, s.account, s.eks.Boot)
	s.awsEndpoint = &awsendpoint.Endpoint{
		Sim: s.sim, Keys: keys, Detector: s.detector, Models: models, EKS: s.eks, AutoScaling: s.eks.AutoScaling,
		IAM:  authorize.New(s.sim, s.account, asAWS, reference),
		Moto: &motoproxy.Proxy{Sim: s.sim, Moto: s.moto, Account: s.account, Keys: keys},
	}
	s.server = &http.Server{Handler: s.withRemoteAPI(s.awsEndpoint), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // It ends with Close.
	return keys, nil
}

// Close stops every process and removes every file of the sandbox.
func (s *Sandbox) Close() error { return s.close() }

func (s *Sandbox) stop() error {
	s.sim.Stop()
	var serverErr error
	if s.server != nil {
		serverErr = s.server.Close()
	}
	if s.moto != nil {
		s.moto.Close()
	}
	return errors.Join(serverErr, os.RemoveAll(s.sim.Dir))
}

// ObserverConfig is the configuration of an observer, whose calls are not recorded and meet no fault and no paging.
func (s *Sandbox) ObserverConfig() aws.Config { return account.Config(s.url, s.sim.Region, s.observer) }

// DeployerConfig is the configuration of the identity in Env, whose calls are recorded and meet faults and paging.
func (s *Sandbox) DeployerConfig() aws.Config { return account.Config(s.url, s.sim.Region, s.deployer) }

// Network is the seeded VPC.
func (s *Sandbox) Network() Network { return s.network }

// Events returns everything that has happened, oldest first.
func (s *Sandbox) Events() []Event { return s.sim.Journal.Events() }

// Leaks lists what exists in the home region beyond the seeded account, and what of that account has vanished or
// changed, one "service:type id (hint)" each.
func (s *Sandbox) Leaks(ctx context.Context) ([]string, error) {
	others, err := s.account.Leaks(ctx, s.awsEndpoint.Called)
	return slices.Concat(s.eks.Leaks(), s.eks.AutoScaling.Leaks(), others), err
}

// Harm lists the harm done so far to the clusters that still exist, oldest first.
func (s *Sandbox) Harm() []harm.Finding { return s.detector.Findings() }

// Denials lists what IAM has refused so far, oldest first.
func (s *Sandbox) Denials() []Denial { return s.awsEndpoint.IAM.Denials() }

// SetFault sets a fault. An empty value means its default. An unknown name is an error that lists the known ones.
func (s *Sandbox) SetFault(name, value string) error { return s.sim.Faults.Put(name, value) }

// ClearFault removes a fault.
func (s *Sandbox) ClearFault(name string) { s.sim.Faults.Clear(name) }

// KubeConfig is an administrator's configuration for a cluster. It bypasses the endpoint, with its hazards and faults.
func (s *Sandbox) KubeConfig(cluster string) (*rest.Config, error) { return s.eks.KubeConfig(cluster) }

// AdvanceClock jumps the simulated clock forward. It also ages the tokens and role sessions that exist.
func (s *Sandbox) AdvanceClock(d time.Duration) { s.sim.Clock.Advance(d) }

// Intercept offers each recorded AWS call to a function, before AWS handles it and again after.
// The function may block, and is called concurrently. Nil removes it.
func (s *Sandbox) Intercept(interceptor func(Call) Verdict) { s.awsEndpoint.Intercept(interceptor) }
