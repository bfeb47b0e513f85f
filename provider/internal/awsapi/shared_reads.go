package awsapi

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/aws/smithy-go/middleware"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// SharedReads lets checks that ask AWS the same question share one answer. It is for a stretch in which nothing is
// written. A failure is never shared, and a wait that looks again always asks AWS. Its zero value is ready to use.
type SharedReads struct {
	// byQuestion has a *sharedRead for each question.
	byQuestion sync.Map
}

type question struct {
	operation reflect.Type
	input     string
}

type sharedRead struct {
	// answered is closed once output is set. That stays nil after a failure.
	answered chan struct{}
	output   any
}

type sharedReadsKey struct{}

// WithSharedReads returns a context whose reads are shared.
func WithSharedReads(ctx context.Context, reads *SharedReads) context.Context {
	return context.WithValue(ctx, sharedReadsKey{}, reads)
}

// shareReads is an API option. It must not reach the clients that fetch credentials, nor that of STS: a token is a
// presigned call, and its input does not name its cluster.
func shareReads(stack *middleware.Stack) error {
	share := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
		out middleware.InitializeOutput, metadata middleware.Metadata, err error,
	) {
		reads, shares := ctx.Value(sharedReadsKey{}).(*SharedReads)
		if !shares {
			return next.HandleInitialize(ctx, in)
		}
		output := reads.answer(ctx, in.Parameters, func() any {
			if out, metadata, err = next.HandleInitialize(ctx, in); err != nil {
				return nil
			}
			return out.Result
		})
		return middleware.InitializeOutput{Result: output}, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("ShareReads", share), middleware.Before)
}

// answer gives each caller an output of its own, since callers sort and filter what they get.
func (r *SharedReads) answer(ctx context.Context, input any, call func() any) any {
	operation := reflect.TypeOf(input).Elem()
	isVerb := func(verb string) bool { return strings.HasPrefix(operation.Name(), verb) }
	text, err := json.Marshal(input)
	if err != nil || !slices.ContainsFunc([]string{"Describe", "List", "Get"}, isVerb) {
		defer r.byQuestion.Clear() // It may change any answer.
		return call()
	}
	key, own := question{operation, string(text)}, &sharedRead{answered: make(chan struct{})}
	if earlier, asked := r.byQuestion.LoadOrStore(key, own); asked {
		if output := earlier.(*sharedRead).await(ctx); output != nil {
			return output
		}
		r.byQuestion.Store(key, own)
	}
	defer close(own.answered)
	output := call()
	own.output = deepCopy(output)
	return output
}

// await gives nil if the caller must ask for itself.
func (r *sharedRead) await(ctx context.Context) any {
	if wait.LooksAgain(ctx) {
		return nil
	}
	select {
	case <-r.answered:
		return deepCopy(r.output)
	case <-ctx.Done():
		return nil
	}
}

func deepCopy(output any) any {
	if output == nil {
		return nil
	}
	return copyOf(reflect.ValueOf(output)).Interface()
}

// copyOf leaves shared only what no caller can reach: the fields that are not exported.
func copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	switch kind := v.Kind(); {
	case v.IsZero():
	case kind == reflect.Pointer:
		copied.Set(copyOf(v.Elem()).Addr())
	case kind == reflect.Interface:
		copied.Set(copyOf(v.Elem()))
	case kind == reflect.Slice:
		copied.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			copied.Index(i).Set(copyOf(v.Index(i)))
		}
	case kind == reflect.Map:
		copied.Set(reflect.MakeMapWithSize(v.Type(), v.Len()))
		for key, entry := range v.Seq2() {
			copied.SetMapIndex(key, copyOf(entry))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := copied.Field(i); field.CanSet() {
				field.Set(copyOf(v.Field(i)))
			}
		}
	}
	return copied
}
