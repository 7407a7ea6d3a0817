package attest_test

import (
	"bytes"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/mcp/attest"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

const maxAge = time.Hour

// A machine is where guards run one after another, and share a snapshot and a memory.
type machine struct {
	team
	id       acdp.ID
	entry    *toollock.Entry
	memory   trust.Memory
	snapshot []byte
	later    time.Duration
}

func (m *machine) Load() ([]byte, error) {
	if m.snapshot == nil {
		return nil, fs.ErrNotExist
	}
	return m.snapshot, nil
}

func (m *machine) Save(snapshot []byte) error {
	m.snapshot = snapshot
	return nil
}

func newMachine(t *testing.T) *machine {
	m := &machine{team: newTeam(t), entry: entryOf(150, "<A>"), memory: client.MemoryIn(t.TempDir())}
	m.id = m.attest("s", m.entry).ID
	m.expectEntry(m.guard(), m.entry)
	return m
}

func (m *machine) client() *client.Client {
	return must(client.New(client.Config{Registry: m.registry.URL, Memory: m.memory, Now: func() time.Time { return time.Now().Add(m.later) }}))
}

// checker is a follower that keeps no snapshot.
func (m *machine) checker(id acdp.ID, signer string) *trust.Follower {
	return m.client().Decider().Follow(trust.Policy{Signers: []string{signer}}, trust.AttestationRef{ID: id})
}

func (m *machine) guard() *trust.Follower {
	follower := m.checker(m.id, m.Signer.DID())
	follower.KeepIn(m, maxAge)
	return follower
}

func (m *machine) expectRestored() {
	m.t.Helper()
	if entry, at, err := m.guard().Restore(m.t.Context()); err != nil || !bytes.Equal(entry.Canonical(), m.entry.Canonical()) || at.After(time.Now()) {
		m.t.Errorf("not restored: %v", err)
	}
}

func (m *machine) expectNotRestored(why string) {
	m.t.Helper()
	if entry, _, err := m.guard().Restore(m.t.Context()); entry != nil || trust.VerdictOf(err) != trust.Undecided || !strings.Contains(err.Error(), why) {
		m.t.Errorf("got %v, want a doubt with %q", err, why)
	}
}

func TestASnapshotCountsWithinItsAge(t *testing.T) {
	m := newMachine(t)
	m.registry.Close()
	m.later = maxAge / 2
	m.expectRestored()
	m.later = maxAge + time.Second // which the restore has not renewed
	m.expectNotRestored("has not confirmed")
	m.later = -maxAge
	m.expectNotRestored("in the future")
}

func TestASnapshotIsVerifiedAgain(t *testing.T) {
	m := newMachine(t)
	saved := m.snapshot
	for from, why := range map[string]string{"t0149": "hash", "MCP attestation": "hash", `"parts":[{"body"`: "", `"attestation":"`: "damaged", `{`: "damaged"} {
		if m.snapshot = bytes.ReplaceAll(saved, []byte(from), []byte(from+"x")); bytes.Equal(m.snapshot, saved) {
			t.Fatalf("no %s in %.300s", from, saved)
		}
		m.expectNotRestored(why)
	}
	m.snapshot = saved
	other := m.checker(m.id, "did:web:example.com")
	other.KeepIn(m, maxAge)
	if _, _, err := other.Restore(t.Context()); err == nil || !strings.Contains(err.Error(), "not a listed signer") {
		t.Errorf("for another signer: %v", err)
	}
}

func TestASnapshotDoesNotOutliveAWithdrawal(t *testing.T) {
	retract := func(m *machine, id acdp.ID) { must(m.Client.Retract(m.t.Context(), m.Signer, id, "")) }
	for name, c := range map[string]struct {
		withdraw func(*machine)
		why      string
	}{
		"the guard saw a retraction": {func(m *machine) {
			retract(m, m.id)
			m.expectNo(m.guard(), "retracted")
			m.expectNotRestored("does not exist")
		}, "retracted"},
		"another command saw a retraction": {func(m *machine) {
			retract(m, m.id)
			m.client().Verify(m.t.Context(), m.id)
		}, "retracted"},
		"another command saw a part retracted": {func(m *machine) {
			part := attestation.Parts(must(m.Client.Get(m.t.Context(), m.id)))[0].ID
			retract(m, part)
			m.client().Verify(m.t.Context(), part)
		}, "retracted"},
		"another command saw the key revoked": {func(m *machine) {
			fingerprint := must(m.Client.Get(m.t.Context(), m.id)).Key().Key.Fingerprint()
			m.registry.Publish(m.t, m.registry.Operator, acdp.RevocationDraft(fingerprint, time.Now().Add(-time.Hour), m.Signer.DID(), ""))
			m.client().Verify(m.t.Context(), m.id)
		}, "revoked"},
		"a follower of another id saw the next version": {func(m *machine) {
			next := entryOf(1, "B")
			m.expectEntry(m.checker(m.attest("s", next).ID, m.Signer.DID()), next)
		}, "version 2 has replaced"},
		"a follower saw only that no version is current": {func(m *machine) {
			next := must(m.Publish(m.t.Context(), attest.Release{Name: "s", Entry: entryOf(1, "B"), Visibility: acdp.Private}))
			retract(m, next.ID)
			lineage := trust.AttestationRef{Lineage: next.Lineage, Authority: "localhost"}
			m.expectNo(m.client().Decider().Follow(trust.Policy{Signers: []string{m.Signer.DID()}}, lineage), "no current version")
		}, "did not stand"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			saved, running := m.snapshot, m.guard()
			m.expectEntry(running, m.entry)
			c.withdraw(m)
			m.registry.Close()
			m.snapshot = saved // as if a slower guard had written it, or a backup
			m.expectNotRestored(c.why)
			m.expectNo(running, c.why)
		})
	}
}

func TestARepublishedAttestationIsKeptAgain(t *testing.T) {
	m := newMachine(t)
	guard := m.guard()
	must(m.Client.Retract(t.Context(), m.Signer, m.id, ""))
	m.expectNo(guard, "retracted")
	must(m.Client.Republish(t.Context(), m.Signer, m.id, ""))
	m.expectEntry(guard, m.entry)
	m.expectRestored()
}
