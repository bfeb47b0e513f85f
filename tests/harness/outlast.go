package harness

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// Blow is a way to interrupt a command at an AWS call.
type Blow string

// The blows.
const (
	// Kill ends Pulumi and its plugins at once.
	Kill Blow = "kill"
	// CtrlC interrupts Pulumi while the call is on its way.
	CtrlC Blow = "ctrl-c"
	// Expiry refuses the call and all that follow, as when credentials run out.
	Expiry Blow = "expiry"
	// Refusal answers the one call with an error that is not retried.
	Refusal Blow = "refusal"
)

// Blows lists them all.
var Blows = []Blow{Kill, CtrlC, Expiry, Refusal}

// siege deals at most one blow to each run of a command, and at most one at each point.
type siege struct {
	choose func(point string) Blow

	mu       sync.Mutex
	accepted map[string]int
	passed   map[string]bool
	struck   []string
	blow     Blow
	strike   chan Blow
}

var expired = sandbox.Verdict{ErrorCode: "ExpiredTokenException", Message: "The security token included in the request is expired", HTTPStatus: http.StatusForbidden}

func (s *siege) offer(call sandbox.Call) sandbox.Verdict {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !call.Handled && s.blow == Expiry {
		return expired
	} else if !call.Handled && s.blow == Kill {
		return sandbox.Verdict{Drop: true}
	} else if !call.Mutating || call.Handled && !call.Accepted {
		return sandbox.Verdict{}
	}
	subject := call.Action + " " + generatedSuffix.ReplaceAllString(call.Name, "")
	point := fmt.Sprintf("before %s #%d", subject, s.accepted[subject])
	if call.Handled {
		point = fmt.Sprintf("after %s #%d", subject, s.accepted[subject])
		s.accepted[subject]++
	}
	// Work that an interruption causes, such as claiming an object, would otherwise give new points for ever.
	if s.passed[point] || s.accepted[subject] > mostRepeats {
		return sandbox.Verdict{}
	}
	s.passed[point] = true
	blow := s.choose(point)
	if blow == "" {
		return sandbox.Verdict{}
	}
	s.struck = append(s.struck, string(blow)+" "+point)
	if s.blow == "" {
		s.blow = blow
		s.strike <- blow
	}
	return map[Blow]sandbox.Verdict{Kill: {Drop: true}, Expiry: expired, Refusal: {ErrorCode: "AccessDeniedException", HTTPStatus: http.StatusForbidden}}[blow]
}

const mostRepeats = 4

var generatedSuffix = regexp.MustCompile(`-[a-z0-9]{8}$`)

// Outlast runs a command until a run gets through with no blow, and returns the blows that were dealt. Before and
// after each mutating AWS call is a point, such as "after CreateRole prod #0", for which choose may pick one.
func (s *Stack) Outlast(t testing.TB, choose func(point string) Blow, start func() *Process) []string {
	t.Helper()
	siege := &siege{choose: choose, accepted: map[string]int{}, passed: map[string]bool{}, strike: make(chan Blow, 1)}
	s.account.Intercept(siege.offer)
	defer s.account.Intercept(nil)
	for {
		process := start()
		select {
		case blow := <-siege.strike:
			switch blow {
			case Kill:
				process.Kill()
				s.Unlock(t)
			case CtrlC:
				process.Interrupt()
			}
		case <-process.done:
		case <-time.After(commandTimeout):
		}
		err := process.Wait(t)
		siege.mu.Lock()
		blow, struck := siege.blow, slices.Clone(siege.struck)
		siege.blow, siege.strike = "", make(chan Blow, 1)
		siege.mu.Unlock()
		if blow == "" {
			require.NoError(t, err, "after %s", strings.Join(struck, "\n"))
			return struck
		}
		process.quiet.Store(true)
	}
}
