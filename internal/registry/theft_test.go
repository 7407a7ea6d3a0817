package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// rotated starts a second node, with a new key.
func (n node) rotated(wrap func(*store.Store) registry.Store) node {
	o := n.Options
	o.Key, o.RotateKey, o.WrapStore = testregistry.NewKey(n.t), true, wrap
	return start(n.t, o)
}

func (n node) theft(since time.Time) registry.Theft {
	return registry.Theft{Fingerprint: n.Operator.PublicKey().Fingerprint(), Since: since}
}

// interruptedStore fails every update after some.
type interruptedStore struct {
	*store.Store
	left *atomic.Int32
}

var errInterrupted = errors.New("interrupted")

func (s interruptedStore) Update(ctx context.Context, c change) error {
	if s.left.Add(-1) < 0 {
		return errInterrupted
	}
	return s.Store.Update(ctx, c)
}

func TestARecoveryCanStopAtEveryCommitAndNoVerdictWavers(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		clock := testregistry.NewClock(time.Now().Add(-time.Hour))
		old, leaked, careful := start(t, options{At: at, Now: clock.Now}), testregistry.NewSigner(t), testregistry.NewSigner(t)
		stands := map[acdp.ID]bool{old.Publish(t, alice, public("approved")): true, old.Publish(t, careful, public("before its own theft")): true}
		forged, takenDown, revived := old.Publish(t, leaked, public("forged")), old.Publish(t, bob, public("taken down")), old.Publish(t, bob, public("revived"))
		stands[forged], stands[takenDown] = false, false
		old.Publish(t, old.Operator, acdp.RevocationDraft(leaked.PublicKey().Fingerprint(), clock.Now(), leaked.DID(), ""))
		expect(t, old.act(old.Operator, takenDown, acdp.Retraction), 200, "")
		expect(t, old.act(bob, revived, acdp.Retraction), 200, "")
		clock.Advance(time.Minute)
		old.Publish(t, old.Operator, acdp.RevocationDraft(careful.PublicKey().Fingerprint(), clock.Now(), careful.DID(), ""))
		notice := old.Publish(t, old.Operator, public("a notice by the operator"))
		race(520, func(i int) response { return old.post(signed(alice, public(fmt.Sprint("filler ", i)))) })

		clock.Advance(time.Minute)
		theft, thiefsLogin := old.theft(clock.Now()), old.LogIn(t, old.Operator)
		expect(t, old.act(old.Operator, revived, acdp.Republication), 200, "")
		oldRoot, oldSize := old.Read(t, "", "/log/checkpoint").JSON.Get("root_hash").Text(), old.size()

		var left atomic.Int32
		left.Store(10)
		n := old.rotated(func(db *store.Store) registry.Store { return interruptedStore{db, &left} })
		var recovery *registry.Recovery
		runs := 0
		for err := errInterrupted; errors.Is(err, errInterrupted); runs++ {
			left.Store(2) // the mark that each run begins with, and one step more
			recovery, err = n.DropKey(t.Context(), theft)
			if err != nil && !errors.Is(err, errInterrupted) {
				t.Fatal(err)
			}
			for id, want := range stands {
				// A receipt under a retired key cannot date a record before a revocation, as after any rotation.
				report := n.client().Verify(t.Context(), id)
				if got := report.Err() == nil; got != want && (err == nil || !errors.Is(report.Err(), acdp.ErrRevoked)) {
					t.Errorf("after run %d, %s: %v", runs, id, report.Err())
				}
			}
		}
		left.Store(10)
		if runs < 5 || fmt.Sprint(recovery.Void, recovery.Retracted) != fmt.Sprintf("[%s] [%s]", notice, revived) || n.size() != oldSize+2 {
			t.Errorf("%d runs added %d records: %+v", runs, n.size()-oldSize, recovery)
		}
		if err := n.client().Verify(t.Context(), revived).Err(); !errors.Is(err, acdp.ErrRetracted) {
			t.Errorf("what the thief republished: %v", err)
		}
		if _, err := must(n.Document(t.Context())).Method(old.Operator.KeyID()); err == nil {
			t.Error("the stolen key is still in did.json")
		}
		proof := n.Read(t, "", fmt.Sprintf("/log/proof?first=1&second=%d", oldSize)).JSON
		if proof.Get("log_id").Text() != old.LogID() || proof.Get("log_checkpoint").Get("root_hash").Text() != oldRoot {
			t.Errorf("the log has changed: %s", proof.Raw())
		}
		expect(t, n.Read(t, thiefsLogin, "/contexts/search"), 403, acdp.NotAuthorized)
		// A node that was not restarted must sign nothing that readers would refuse.
		expect(t, old.Read(t, "", "/log/checkpoint"), 500, acdp.InternalError)
		expect(t, old.Read(t, "", "/lineages/"+string(notice.Lineage())+"/current"), 500, acdp.InternalError)
		n.expectSound()
	})
}

func TestARecoverySignsNoDamage(t *testing.T) {
	old := start(t, options{})
	old.Publish(t, alice, public("first"))
	n, db := old.rotated(nil), storetest.SQL(t, old.Options.At)
	var receipt []byte
	must(0, db.QueryRow("SELECT receipt FROM bodies").Scan(&receipt))
	rewrite("bodies", "receipt", 0, after(`"key_fingerprint":"sha256:`))(db, false)
	if _, err := n.DropKey(t.Context(), old.theft(time.Now())); !errors.Is(err, registry.ErrDamaged) {
		t.Fatalf("got %v", err)
	}

	must(db.Exec("UPDATE bodies SET receipt = $1", receipt))
	must(db.Exec("UPDATE signing_keys SET dropped = TRUE WHERE ordinal = 1"))
	if problems := fmt.Sprint(n.check(nil).Problems); !strings.Contains(problems, "dropped") {
		t.Errorf("a receipt under a dropped key: %s", problems)
	}
}
