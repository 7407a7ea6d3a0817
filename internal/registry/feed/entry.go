package feed

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// OfRecord returns the changes that the publishing of a body makes: none for most, and two
// for a revocation that supersedes another.
func OfRecord(body *acdp.Unverified, seq int64) (changes []store.Change) {
	if body.Supersedes() != "" {
		changes = append(changes, changeOf(acdp.SupersededChange, body.Supersedes(), body, seq, store.NoEvent))
	}
	if body.IsRevocation() {
		changes = append(changes, changeOf(acdp.RevocationChange, body.ID(), body, seq, store.NoEvent))
	}
	return changes
}

// OfEvent returns the change that one of a record's events makes.
func OfEvent(body *acdp.Unverified, seq int64, ordinal int) store.Change {
	return changeOf(acdp.LifecycleChange, body.ID(), body, seq, int64(ordinal))
}

// changeOf copies its texts, so that a change keeps no body in memory.
func changeOf(kind acdp.ChangeKind, id acdp.ID, body *acdp.Unverified, seq, ordinal int64) store.Change {
	return store.Change{
		Kind: string(kind), Seq: seq, Ordinal: ordinal,
		ID: strings.Clone(string(id)), Lineage: strings.Clone(string(body.Lineage())), Agent: strings.Clone(body.ChangeAgent(kind)),
	}
}

var errDamaged = errors.New("the feed is damaged: run kedge fsck")

// entryOf returns the entry of RFC-ACDP-0018 §4.
func entryOf(row store.FeedRow, evidence store.Evidence) ([]byte, error) {
	entry := map[string]any{
		"change_version": acdp.ChangeVersion, "seq": row.Place, "kind": row.Kind,
		"ctx_id": row.ID, "lineage_id": row.Lineage, "agent_id": row.Agent,
	}
	text, name, timeName := evidence.Receipt, "registry_receipt", "created_at"
	if row.Ordinal != store.NoEvent {
		text, name, timeName, entry["event"] = evidence.EventReceipt, "event_receipt", "accepted_at", canon.Raw(evidence.Event)
	}
	receipt, err := canon.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%w: change %d has no receipt", errDamaged, row.Place)
	}
	entry[name], entry["recorded_at"] = receipt, receipt.Get(timeName)
	if row.Kind == string(acdp.SupersededChange) {
		entry["superseded_by"] = receipt.Get("ctx_id")
	}
	return canon.Marshal(entry)
}
