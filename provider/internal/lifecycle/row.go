package lifecycle

import (
	"context"
	"errors"
	"strings"
	"sync"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// row is a resource's row in Pulumi's display, for the length of one call.
type row struct {
	logger report.Sink
	// muted is for a resource that the engine skips.
	muted bool

	mu                 sync.Mutex
	showsStatus, ended bool
}

type rowKey struct{}

// withMessages returns a context whose messages go to the call's row, less the secrets.
func withMessages(ctx context.Context, secrets []string) context.Context {
	if r, ok := ctx.Value(rowKey{}).(*row); ok {
		return report.WithSink(ctx, r, secrets)
	}
	return report.WithSink(ctx, p.GetLogger(ctx), secrets)
}

// InfoStatus, Info and Warning make a row a report.Sink.
func (r *row) InfoStatus(text string) { r.show(report.Sink.InfoStatus, text, true) }
func (r *row) Info(text string)       { r.show(report.Sink.Info, text, false) }
func (r *row) Warning(text string)    { r.show(report.Sink.Warning, text, false) }

func (r *row) show(send func(report.Sink, string), text string, isStatus bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.muted && (!isStatus || !r.ended) {
		r.showsStatus = isStatus
		send(r.logger, text)
	}
}

// end takes the status off, since Pulumi shows a row's last message also once the row is done.
func (r *row) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.showsStatus {
		r.logger.InfoStatus("")
	}
}

// onRow gives each call of a method a row, and rewords its error. muted may be nil.
func onRow[Req, Resp any](
	method func(context.Context, Req) (Resp, error), muted func(Req) bool,
) func(context.Context, Req) (Resp, error) {
	return func(ctx context.Context, req Req) (Resp, error) {
		// With a context that has ended, the logger would write to stderr, together with gRPC's error.
		r := &row{logger: p.GetLogger(context.WithoutCancel(ctx)), muted: muted != nil && muted(req)}
		defer r.end()
		response, err := method(context.WithValue(ctx, rowKey{}, r), req)
		return response, inPlainWords(err)
	}
}

// withRows wraps every method that may report or wait.
func withRows(served p.Provider, h *providerState) p.Provider {
	served.Check = onRow(served.Check, func(req p.CheckRequest) bool { return h.skips(req.Inputs.HasComputed()) })
	served.Diff = onRow(served.Diff, func(req p.DiffRequest) bool { return h.skips(req.Inputs.HasComputed()) })
	served.Create = onRow(served.Create, func(req p.CreateRequest) bool { return h.skips(req.DryRun) })
	served.Update = onRow(served.Update, func(req p.UpdateRequest) bool { return h.skips(req.DryRun) })
	served.Read = onRow(served.Read, nil)
	served.Invoke = onRow(served.Invoke, nil)
	served.Construct = onRow(served.Construct, nil)
	remove := served.Delete
	removeOnRow := onRow(func(ctx context.Context, req p.DeleteRequest) (struct{}, error) {
		return struct{}{}, remove(ctx, req)
	}, nil)
	served.Delete = func(ctx context.Context, req p.DeleteRequest) error {
		_, err := removeOnRow(ctx, req)
		return err
	}
	return served
}

// inPlainWords keeps an error that needs no rewording as it is, since it may carry a gRPC code.
func inPlainWords(err error) error {
	if err == nil {
		return nil
	}
	text := report.InPlainWords(err.Error())
	if strings.HasSuffix(text, report.Interrupted) {
		text += ". Run the same command again to go on"
	}
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}

// constructFailure replaces the SDK's account of a run that has ended under a component.
func constructFailure(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		return errors.New(report.Interrupted)
	case strings.Contains(err.Error(), "resource monitor shut down"):
		return errors.New("it was not finished, since the run has stopped")
	}
	return err
}
