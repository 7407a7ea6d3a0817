package registry

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A key is revoked rarely, so no index of keys slows every publish. The look-up reads
// the log instead, this much of it for one page.
const (
	keyUserEntriesPerPage = 10_000
	keyUserBytesPerPage   = 64 << 20
	keyUserCursors        = "key users"
)

var errOperatorOnly = acdp.Errorf(acdp.NotAuthorized, "this is for the registry's operator, logged in with the registry's key")

// A KeyQuery asks which DIDs have signed with a key.
type KeyQuery struct {
	Fingerprint string
	// Since is the time from which records and events are counted.
	Since  time.Time
	Cursor string
}

type keyUse struct{ records, events int }

// A keyTally is one page of the look-up in the making.
type keyTally struct {
	KeyQuery
	resolver did.Resolver
	users    map[string]*keyUse
	// unresolved are the DIDs with an event since then whose key cannot be told.
	unresolved map[string]bool
	bytesRead  int
}

// KeyUsers answers GET /keys/{fingerprint}/users for one stretch of the log. It covers
// hidden records too, so it is for the operator alone.
func (r *Registry) KeyUsers(ctx context.Context, reader string, q KeyQuery) ([]byte, error) {
	if reader != r.DID() {
		return nil, errOperatorOnly
	}
	if !acdp.IsHash(q.Fingerprint) {
		return nil, malformed("a fingerprint must be sha256: and 64 lower-case hex digits")
	}
	now := r.now()
	start, err := r.openCursor(keyUserCursors, q.Cursor, 0, now)
	if err != nil {
		return nil, err
	}
	head, err := r.Head(ctx)
	if err != nil {
		return nil, err
	}
	tally := &keyTally{
		KeyQuery: q, resolver: newCheckResolver(nil, r.verifier.Resolver), users: map[string]*keyUse{}, unresolved: map[string]bool{},
	}
	next, err := r.tallyKey(did.WithOperation(ctx, time.Now()), tally, start, min(start+keyUserEntriesPerPage, head.TreeSize))
	if err != nil {
		return nil, err
	}
	answer := tally.answer()
	if next < head.TreeSize {
		answer["next_cursor"] = r.sealCursor(keyUserCursors, next, now)
	}
	return canon.Marshal(answer)
}

// tallyKey reads entries from start up to end, and returns where it stopped.
func (r *Registry) tallyKey(ctx context.Context, tally *keyTally, start, end int64) (next int64, err error) {
	member := []byte(`"key_fingerprint":"` + tally.Fingerprint + `"`) // as canonical form has it
	var rows []store.Row
	isSigned := map[int64]bool{}
	err = r.store.EachReceipt(ctx, start, end, func(record store.Record) {
		if isSigned[record.Seq] = bytes.Contains(record.Receipt, member); isSigned[record.Seq] || record.EventCount > 0 {
			rows = append(rows, record.Row)
		}
	})
	if err != nil {
		return 0, err
	}
	for _, row := range rows {
		if tally.bytesRead > keyUserBytesPerPage {
			return row.Seq, nil
		}
		if isSigned[row.Seq] {
			err = r.tallyRecord(ctx, tally, row)
		}
		if err := cmp.Or(err, r.tallyEvents(ctx, tally, row)); err != nil {
			return 0, err
		}
	}
	return end, nil
}

func (r *Registry) tallyRecord(ctx context.Context, tally *keyTally, row store.Row) error {
	body, err := r.loadBody(ctx, row.Seq)
	if err != nil {
		return err
	}
	tally.bytesRead += len(body.Body().Raw())
	if user := tally.user(body.Agent()); tally.counts(row.CreatedAt) {
		user.records++
	}
	return nil
}

func (r *Registry) tallyEvents(ctx context.Context, tally *keyTally, row store.Row) error {
	events, err := r.store.Events(ctx, row)
	if err != nil {
		return err
	}
	for _, stored := range events {
		tally.bytesRead += len(stored.Event)
		event, err := canon.Parse(stored.Event)
		if err != nil {
			return damaged("an event of entry %d: %v", row.Seq, err)
		}
		actor, fingerprint := event.Get("actor").Text(), stored.KeyFingerprint
		if fingerprint == "" {
			fingerprint, err = tally.resolveKey(ctx, actor, event.Get("signature").Get("key_id").Text())
		}
		if err != nil && tally.counts(stored.AcceptedAt) {
			tally.unresolved[actor] = true
		}
		if fingerprint != tally.Fingerprint {
			continue
		}
		if user := tally.user(actor); tally.counts(stored.AcceptedAt) {
			user.events++
		}
	}
	return nil
}

// resolveKey finds the key of an event that is older than the store's note of it, or was
// restored. It returns "" for a key that is gone, whose events verify for nobody.
func (t *keyTally) resolveKey(ctx context.Context, actor, keyID string) (fingerprint string, err error) {
	find := did.KeyMethod
	if !did.IsKey(actor) {
		document, err := t.resolver.Resolve(ctx, actor)
		if err != nil {
			return "", err
		}
		find = document.Method
	}
	if method, missing := find(keyID); missing == nil {
		fingerprint = method.Key.Fingerprint()
	}
	return fingerprint, nil
}

// counts compares in milliseconds, as receipts and revocations do.
func (t *keyTally) counts(micros int64) bool { return micros/1000 >= t.Since.UnixMilli() }

func (t *keyTally) user(id string) *keyUse {
	if t.users[id] == nil {
		t.users[id] = new(keyUse)
	}
	return t.users[id]
}

func (t *keyTally) answer() object {
	users := []object{}
	for _, id := range slices.Sorted(maps.Keys(t.users)) {
		users = append(users, object{"did": id, "records": t.users[id].records, "events": t.users[id].events})
	}
	return object{"users": users, "unresolved": append([]string{}, slices.Sorted(maps.Keys(t.unresolved))...)}
}
