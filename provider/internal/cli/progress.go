package cli

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// progress prints what a job reports, as lines. A status that has not changed is not printed again.
type progress struct {
	mu     sync.Mutex
	out    io.Writer
	status string
}

func withProgress(ctx context.Context, out io.Writer) context.Context {
	return report.WithSink(ctx, &progress{out: out}, nil)
}

func (p *progress) InfoStatus(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text != "" && text != p.status {
		fmt.Fprintln(p.out, text)
	}
	p.status = text
}

func (p *progress) Info(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.out, text)
}

func (p *progress) Warning(text string) { p.Info("warning: " + text) }
