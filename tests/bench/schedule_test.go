package main

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEveryPartRunsOnceThoughOneFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var ran []string
		began, start := map[string]time.Duration{}, time.Now()
		all, failure := slices.Collect(maps.Keys(parts)), errors.New("it failed")
		err := schedule(all, func(name string) error {
			mu.Lock()
			ran, began[name] = append(ran, name), time.Since(start)
			mu.Unlock()
			time.Sleep(time.Minute)
			return map[string]error{"loop": failure}[name]
		})
		assert.ErrorIs(t, err, failure)
		assert.ElementsMatch(t, all, ran)
		assert.Zero(t, began["life"])
		assert.Equal(t, began["roll"], began["hazards"])
		for _, alone := range []string{"loop", "manifests", "scale", "sweep"} {
			for _, other := range all {
				if other != alone && other != throughout {
					assert.NotEqual(t, began[alone], began[other], "%s ran beside %s", other, alone)
				}
			}
		}
	})
}
