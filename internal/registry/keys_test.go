package registry_test

import (
	"errors"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestRotationKeepsOldReceipts(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, old node) {
		signer := testregistry.NewSigner(t)
		before := old.Publish(t, signer, public("before"))
		rotated := old.Options
		rotated.Key = testregistry.NewKey(t)
		_, err := registry.New(t.Context(), registry.Config{Store: old.Store, Authority: old.Authority(), Key: rotated.Key})
		if !errors.Is(err, registry.ErrOtherKey) {
			t.Fatalf("a new key without RotateKey: %v", err)
		}

		rotated.RotateKey = true
		n := start(t, rotated)
		after := n.Publish(t, signer, public("after"))
		for id, isCurrent := range map[acdp.ID]bool{before: false, after: true} {
			record, err := n.client().Get(t.Context(), id)
			if err != nil || record.Receipt().Key().Current != isCurrent {
				t.Errorf("with a current key %t: %v", isCurrent, err)
			}
		}
		expect(t, old.post(signed(signer, public("x"))), 500, acdp.InternalError)
		expect(t, n.act(old.Operator, after, acdp.Retraction), 403, acdp.KeyNotAuthorized)
		expect(t, n.act(n.Operator, before, acdp.Retraction), 200, "")
	})
}

func TestStoreKeepsItsAuthorityAndItsOwnLog(t *testing.T) {
	n := start(t, options{})
	_, err := registry.New(t.Context(), registry.Config{Store: n.Store, Authority: "other.example", Key: n.Options.Key})
	if other, ok := errors.AsType[*registry.OtherAuthorityError](err); !ok || other.Authority != "localhost" {
		t.Errorf("got %v", err)
	}
	if start(t, n.Options).LogID() != n.LogID() || start(t, options{Key: n.Options.Key}).LogID() == n.LogID() {
		t.Error("the log id does not follow the store")
	}
}
