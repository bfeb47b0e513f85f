package awsapi

import "context"

// Pager is any of the SDK's paginators.
type Pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

type firstPageKey struct{}

// WithFirstPageOnly is for a caller that uses nothing of a list, and only needs to know that it may be read.
func WithFirstPageOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, firstPageKey{}, true)
}

// AllPages reads every page. A list that fails part of the way is an error, never a shorter list.
func AllPages[Page, Options, Item any](
	ctx context.Context, pager Pager[Page, Options], items func(Page) []Item,
) ([]Item, error) {
	var all []Item
	for pager.HasMorePages() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
		if ctx.Value(firstPageKey{}) != nil {
			break
		}
	}
	return all, nil
}
