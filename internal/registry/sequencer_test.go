package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

type change = func(*store.Tx) error

// faultyStore hands its next update, once, to a fault.
type faultyStore struct {
	*store.Store
	fault   atomic.Pointer[func(context.Context, change) error]
	updates atomic.Int32
}

func (s *faultyStore) wrap(working *store.Store) registry.Store {
	s.Store = working
	return s
}

func (s *faultyStore) next(fault func(context.Context, change) error) { s.fault.Store(&fault) }

func (s *faultyStore) Update(ctx context.Context, c change) error {
	s.updates.Add(1)
	if fault := s.fault.Swap(nil); fault != nil {
		return (*fault)(ctx, c)
	}
	return s.Store.Update(ctx, c)
}

func TestRetryAfterAFailedCommitMakesNoDuplicate(t *testing.T) {
	db, broken := new(faultyStore), errors.New("the disk /secret/path is full")
	onBoth(t, options{WrapStore: db.wrap}, func(t *testing.T, n node) {
		signer := testregistry.NewSigner(t)
		head := n.Publish(t, signer, public("first"))
		for i, test := range []struct {
			name        string
			fault       func(context.Context, change) error
			retryStatus int
		}{
			{"lost", func(ctx context.Context, c change) error {
				return db.Store.Update(ctx, func(tx *store.Tx) error { return errors.Join(c(tx), broken) })
			}, 201},
			{"saved though reported lost", func(ctx context.Context, c change) error {
				return errors.Join(db.Store.Update(ctx, c), broken)
			}, 200},
		} {
			request := signed(signer, successor(test.name, head, i+2))
			db.next(test.fault)
			failed := n.post(request, "Idempotency-Key", test.name)
			if expect(t, failed, 500, acdp.InternalError); strings.Contains(string(failed.Body), "secret") {
				t.Errorf("the cause leaked: %s", failed.Body)
			}
			retried := n.post(request, "Idempotency-Key", test.name)
			expect(t, retried, test.retryStatus, "")
			head = acdp.ID(retried.JSON.Get("ctx_id").Text())
			if _, err := n.client().Get(t.Context(), head); err != nil || n.size() != int64(i+2) {
				t.Errorf("%s: %d records, %v", test.name, n.size(), err)
			}
		}
	})
}

func TestWaitingWritesShareOneCommitAndAFullQueueRefuses(t *testing.T) {
	db := new(faultyStore)
	onBoth(t, options{WrapStore: db.wrap, QueueSize: 8}, func(t *testing.T, n node) {
		signer := testregistry.NewSigner(t)
		taken := n.Publish(t, signer, public("first"))
		n.Publish(t, signer, successor("second", taken, 2))

		held, release, answers := make(chan bool), make(chan bool), make(chan response)
		db.next(func(ctx context.Context, c change) error {
			held <- true
			<-release
			return db.Store.Update(ctx, c)
		})
		go func() { answers <- n.post(signed(signer, public("holds the sequencer"))) }()
		<-held
		db.updates.Store(0)
		// Three of each, so that any eight hold at least two of each.
		for i := range 9 {
			draft, key := public("same key"), "key"
			switch i % 3 {
			case 1:
				draft, key = successor("too late", taken, 2), ""
			case 2:
				draft, key = public(fmt.Sprint(i)), ""
			}
			go func() { answers <- n.post(signed(signer, draft), "Idempotency-Key", key) }()
		}
		refused := <-answers
		if expect(t, refused, 429, acdp.RateLimited); refused.Header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		close(release)
		statuses := map[int]int{}
		for range 9 {
			statuses[(<-answers).Status]++
		}
		if statuses[200] < 1 || statuses[409] < 2 || statuses[200]+statuses[201]+statuses[409] != 9 || n.size() != int64(2+statuses[201]) {
			t.Errorf("statuses %v, with %d records", statuses, n.size())
		}
		if db.updates.Load() != 1 {
			t.Errorf("the eight took %d commits", db.updates.Load())
		}
	})
}

func TestSealedStoreServesReadsOnly(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		signer := testregistry.NewSigner(t)
		id := n.Publish(t, signer, acdp.Draft{Title: "private"})
		if err := n.Store.Update(t.Context(), func(tx *store.Tx) error { return tx.SetSealed(t.Context(), true) }); err != nil {
			t.Fatal(err)
		}
		expect(t, n.post(signed(signer, public("x"))), 403, acdp.NotAuthorized)
		expect(t, n.act(signer, id, acdp.Retraction), 403, acdp.NotAuthorized)
		expect(t, n.Read(t, n.LogIn(t, signer), testregistry.Path(id)), 200, "")
	})
}
