// Command bench measures the provider beside OpenTofu and kubectl, on sandboxes, and prints Markdown tables.
// docs/benchmarks.md has the method. It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

var (
	only    = flag.String("only", "", "the parts to run, with commas between; by default all")
	speed   = flag.Float64("speed", 1, "the sandbox's speed in the part life")
	seeds   = flag.Int("seeds", 3, "how many seeds the parts hazards and route try")
	tenths  = flag.String("tenths", "1,10", "the sizes of scale, sweep and manifests, in tenths of the full size")
	repeats = flag.Int("repeats", 3, "how many runs the part manifests takes the median of")
	binDir  = flag.String("bin", "../bin", "the folder of the plugin and the tools")
	logDir  = flag.String("logs", "../bin/bench", "where each sandbox's events and each command's output go")
)

var parts = map[string]func(context.Context) (table, error){
	"life":      measureLife,
	"loop":      measureLoop,
	"clusters":  measureClusters,
	"hazards":   measureHazards,
	"route":     measureNoRoute,
	"roll":      measureRoll,
	"scale":     measureScale,
	"sweep":     measureSweep,
	"manifests": measureManifests,
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if *binDir, err = filepath.Abs(*binDir); err != nil {
		return err
	}
	if err := os.MkdirAll(*logDir, 0o755); err != nil {
		return err
	}
	chosen := slices.Collect(maps.Keys(parts))
	if *only != "" {
		chosen = strings.Split(*only, ",")
	}
	for _, name := range chosen {
		if parts[name] == nil {
			return fmt.Errorf("-only: there is no part %q", name)
		}
	}
	if len(chosen) == 1 {
		return runHere(ctx, chosen[0])
	}
	start := time.Now()
	err = schedule(chosen, func(name string) error { return runInProcess(ctx, name) })
	fmt.Printf("\nAll parts took %s.\n", time.Since(start).Round(time.Second))
	return err
}

// runHere prints a part's table and keeps it beside the logs. Of a part that fails, it has what was measured.
func runHere(ctx context.Context, name string) error {
	start := time.Now()
	figures, err := parts[name](ctx)
	verb := "took"
	if err != nil {
		verb, err = "FAILED after", fmt.Errorf("%s: %w", name, err)
	}
	text := fmt.Sprintf("\n## %s (%s %s)\n\n%s", name, verb, time.Since(start).Round(time.Second), figures)
	fmt.Print(text)
	return errors.Join(err, os.WriteFile(filepath.Join(*logDir, name+".md"), []byte(text), 0o644))
}

// table has a column for each contender or size. Its rows are in the order in which they were first set.
type table []*column

type column struct {
	title string
	rows  []string
	cells map[string]string
}

func newColumn(title string) *column { return &column{title: title, cells: map[string]string{}} }

func (c *column) set(row, format string, args ...any) {
	c.rows, c.cells[row] = append(c.rows, row), fmt.Sprintf(format, args...)
}

func (t table) String() string {
	if len(t) == 0 {
		return ""
	}
	var text strings.Builder
	line := func(first string, cell func(*column) string) {
		text.WriteString("| " + first)
		for _, c := range t {
			text.WriteString(" | " + cell(c))
		}
		text.WriteString(" |\n")
	}
	line("", func(c *column) string { return c.title })
	line("---", func(*column) string { return "---" })
	shown := map[string]bool{}
	for _, c := range t {
		for _, row := range c.rows {
			if !shown[row] {
				shown[row] = true
				line(row, func(c *column) string { return c.cells[row] })
			}
		}
	}
	return text.String()
}
