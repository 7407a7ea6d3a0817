package did

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrUnreachable marks a failure that may pass: key_resolution_unreachable.
var ErrUnreachable = errors.New("the DID document is out of reach")

// ErrUnconfirmed marks a failure of Refresh after Resolve gave a document that an
// earlier run had saved. Such a document is no evidence against a signature.
var ErrUnconfirmed = errors.New("a saved DID document could not be confirmed")

// A Resolver supplies the documents of did:web identities.
type Resolver interface {
	// Resolve returns the DID's document, which may come from a cache.
	Resolve(ctx context.Context, did string) (*Document, error)

	// Refresh is for a failure that a stale cache could explain. It returns a
	// fresh document, or ErrUnreachable if it may not fetch one yet.
	Refresh(ctx context.Context, did string) (*Document, error)
}

type operationKey struct{}

// WithOperation marks the start of one verification, or of one run of many. A
// document fetched since then is fresh enough for [Resolver.Refresh], so each DID
// is fetched at most once in the operation. An outer mark is kept.
func WithOperation(ctx context.Context, start time.Time) context.Context {
	if _, ok := OperationStart(ctx); ok {
		return ctx
	}
	return context.WithValue(ctx, operationKey{}, start)
}

// WithNewOperation replaces an outer mark with the present time. It is for a caller
// who has just changed what it is about to read.
func WithNewOperation(ctx context.Context) context.Context {
	return context.WithValue(ctx, operationKey{}, time.Now())
}

// OperationStart returns the time that [WithOperation] marked.
func OperationStart(ctx context.Context) (time.Time, bool) {
	start, ok := ctx.Value(operationKey{}).(time.Time)
	return start, ok
}

// Documents is a Resolver over a fixed set of documents, by DID.
type Documents map[string]*Document

// Resolve returns the DID's document, or ErrUnreachable if the set lacks it.
func (d Documents) Resolve(_ context.Context, did string) (*Document, error) {
	document := d[did]
	if document == nil {
		return nil, fmt.Errorf("%w: it is not among the documents at hand", ErrUnreachable)
	}
	if err := document.CheckID(did); err != nil {
		return nil, err
	}
	return document, nil
}

// Refresh is the same as Resolve.
func (d Documents) Refresh(ctx context.Context, did string) (*Document, error) {
	return d.Resolve(ctx, did)
}
