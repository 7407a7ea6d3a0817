package registry

import (
	"cmp"
	"context"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// find merges the public matches with the hidden ones of the reader and of its groups.
func (r *Registry) find(ctx context.Context, reader string, q *Query, scan store.Query) (store.Found, error) {
	scan.Terms = r.secrets.terms.ofQuery(q, Anonymous)
	found, err := r.store.Find(ctx, scan)
	if err != nil || reader == Anonymous {
		return found, err
	}
	scan.Terms = r.secrets.terms.ofQuery(q, reader)
	own, err := r.store.Find(ctx, scan)
	if err != nil {
		return found, err
	}
	found = merge(found, own)
	for _, group := range r.groupsOf(reader) {
		scan.Terms = r.secrets.terms.ofQuery(q, group)
		shared, err := r.findForGroup(ctx, group, scan)
		if err != nil {
			return found, err
		}
		found = merge(found, shared)
	}
	return found, nil
}

func merge(a, b store.Found) store.Found {
	// Below the point where either scan stopped, the other's rows could be out of order.
	merged := store.Found{Rows: append(a.Rows, b.Rows...), Below: max(a.Below, b.Below)}
	merged.Rows = slices.DeleteFunc(merged.Rows, func(row store.Row) bool { return row.Seq < merged.Below })
	slices.SortFunc(merged.Rows, func(a, b store.Row) int { return cmp.Compare(b.Seq, a.Seq) })
	merged.Rows = slices.CompactFunc(merged.Rows, func(a, b store.Row) bool { return a.Seq == b.Seq })
	return merged
}

// findForGroup finds what has a group in its audience. The index also lists under a
// group what the group's DID has signed itself, and only the body tells the two apart.
// So the scan collects those beside the others, and their number ends it no sooner.
func (r *Registry) findForGroup(ctx context.Context, group string, scan store.Query) (store.Found, error) {
	var signedByGroup []store.Row
	keep, producer := scan.Keep, r.secrets.terms.term(scopeHidden, fieldAgent, group)
	scan.Keep = func(row *store.Row, terms store.Terms) bool {
		if !keep(row, terms) {
			return false
		}
		if terms.Has(producer) {
			signedByGroup = append(signedByGroup, *row)
			return false
		}
		return true
	}
	found, err := r.store.Find(ctx, scan)
	if err != nil {
		return found, err
	}
	var addressed store.Found
	for _, row := range signedByGroup {
		body, err := r.loadBody(ctx, row.Seq)
		if err != nil {
			return found, err
		}
		if body.Visibility() == acdp.Restricted && slices.Contains(body.Audience(), group) {
			addressed.Rows = append(addressed.Rows, row)
		}
		if len(addressed.Rows) == scan.Limit {
			addressed.Below = row.Seq
			break
		}
	}
	return merge(found, addressed), nil
}
