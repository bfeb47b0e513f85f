// Package fault holds the switches of a sandbox: faults, hazards and latencies.
package fault

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	latencyPrefix = "latency."
	offPrefix     = "off."
)

// Set is the faults now in force. It is safe for concurrent use.
type Set struct {
	mu     sync.Mutex
	values map[string]string
	random *rand.Rand
}

// NewSet returns a set with no fault, whose chances are drawn from the seed.
func NewSet(seed int64) *Set {
	return &Set{values: map[string]string{}, random: rand.New(rand.NewPCG(uint64(seed), 0))}
}

func valueRules() map[string]valueRule {
	all := map[string]valueRule{}
	for name, rule := range faults {
		all[string(name)] = rule
	}
	for _, name := range hazards {
		all[offPrefix+string(name)] = valueRule{"", oneOf("")}
	}
	for name := range latencySeconds {
		all[latencyPrefix+string(name)] = valueRule{"", checkSeconds}
	}
	return all
}

// Names lists every name that Put accepts.
func Names() []string { return slices.Sorted(maps.Keys(valueRules())) }

// Put sets a fault. An empty value means its default.
func (s *Set) Put(name, value string) error {
	rule, known := valueRules()[name]
	if !known {
		return fmt.Errorf("unknown fault %q; the known ones are: %s", name, strings.Join(Names(), ", "))
	}
	if value == "" {
		value = rule.fallback
	}
	if err := rule.check(value); err != nil {
		return fmt.Errorf("fault %s=%s: %w", name, value, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[name] = value
	return nil
}

// Clear removes a fault.
func (s *Set) Clear(name string) { s.TakeOnce(Fault(name)) }

// Value returns a fault's value and whether it is set.
func (s *Set) Value(f Fault) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, set := s.values[string(f)]
	return value, set
}

// Has reports whether a fault is set.
func (s *Set) Has(f Fault) bool {
	_, set := s.Value(f)
	return set
}

// TakeOnce is Value for a fault that applies once: it also clears it.
func (s *Set) TakeOnce(f Fault) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, set := s.values[string(f)]
	delete(s.values, string(f))
	return value, set
}

// HitsByChance draws whether a fault whose value is a share hits this time.
func (s *Set) HitsByChance(f Fault) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	chance, err := strconv.ParseFloat(s.values[string(f)], 64)
	return err == nil && s.random.Float64() < chance
}

// On reports whether a hazard is in force.
func (s *Set) On(h Hazard) bool { return !s.Has(Fault(offPrefix + h)) }

// Duration returns a latency in simulated time.
func (s *Set) Duration(l Latency) time.Duration {
	if value, set := s.Value(Fault(latencyPrefix + l)); set {
		return Seconds(value)
	}
	return time.Duration(latencySeconds[l] * float64(time.Second))
}

// Delay is Duration for a latency that exists only while its hazard is on.
func (s *Set) Delay(h Hazard, l Latency) time.Duration {
	if !s.On(h) {
		return 0
	}
	return s.Duration(l)
}

// Seconds reads a number of seconds. Anything else is zero.
func Seconds(value string) time.Duration {
	n, _ := strconv.ParseFloat(value, 64)
	return time.Duration(n * float64(time.Second))
}

func anyText(string) error { return nil }

func oneOf(allowed ...string) func(string) error {
	return func(value string) error {
		switch {
		case slices.Contains(allowed, value):
			return nil
		case allowed[0] == "":
			return errors.New("it takes no value")
		}
		return fmt.Errorf("want one of %s", strings.Join(allowed, ", "))
	}
}

func checkShare(value string) error {
	if n, err := strconv.ParseFloat(value, 64); err == nil && n >= 0 && n <= 1 {
		return nil
	}
	return errors.New("want a share from 0 to 1")
}

func checkRate(value string) error {
	if n, err := strconv.ParseFloat(value, 64); err == nil && n >= 0.2 && n <= 1e6 {
		return nil
	}
	return errors.New("want a number of calls a second, from 0.2")
}

func checkDays(value string) error {
	if n, err := strconv.Atoi(value); err == nil && n > -365 && n <= 1000 {
		return nil
	}
	return errors.New("want a number of days from -364 to 1000")
}

func checkSelector(value string) error {
	_, err := labels.Parse(value)
	return err
}

func checkSeconds(value string) error {
	if n, err := strconv.ParseFloat(value, 64); err == nil && n >= 0 && n <= 1e9 {
		return nil
	}
	return errors.New("want a number of simulated seconds")
}
