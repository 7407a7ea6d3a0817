package trust_test

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

func TestAFilteredExportHoldsWhatWithdrawsItsRecords(t *testing.T) {
	atEveryKindOfRegistry(t, func(t *testing.T, w *world) {
		copied, robbed, sound := w.newSigner(), w.webSigners("a.example", 2), w.newSigner()
		original := w.publish(copied, approval("Approved"))
		w.clock.Advance(time.Hour)
		quarter := client.Query{CreatedAfter: w.clock.Now().Add(-time.Minute), CreatedBefore: w.clock.Now().Add(time.Minute)}
		ids := []acdp.ID{w.publish(copied, approval("Approved")), w.publish(robbed[0], approval("Forged")), w.publish(sound, approval("Sound"))}
		w.clock.Advance(time.Hour)
		w.mustEvent(copied, original, acdp.Retraction)
		w.publish(robbed[1], acdp.RevocationDraft(robbed[0].PublicKey().Fingerprint(), quarter.CreatedAfter, "", ""))

		folder := t.TempDir()
		decider := w.deciderOf(w.exportFile(w.client(nil), quarter, client.ExportOptions{}), trust.Config{Memory: client.MemoryIn(folder)})
		want(t, decider.Decide(t.Context(), gateOf(copied), ids[0]), trust.No, "a copy of")
		want(t, decider.Decide(t.Context(), gateOf(robbed[0]), ids[1]), trust.No, "revoked")
		want(t, decider.Gate(t.Context(), gateOf(sound)), trust.Yes, "")
		want(t, decider.Gate(t.Context(), gateOf(copied, robbed[0])), trust.Undecided, "do not fit the filter created_after")
		if learnt := must(os.ReadDir(folder)); len(learnt) > 0 {
			t.Errorf("the memory has taken a stranger's word: %v", learnt)
		}
	})
}

func TestAnExportIsJudgedAsOfItsTimeAndByTheReadersDocuments(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.clock.Advance(-24 * time.Hour)
	signer, draft := w.webSigners("a.example", 1)[0], approval("For an hour")
	draft.ExpiresAt = w.clock.Now().Add(time.Hour)
	w.publish(signer, draft)
	file := w.exportFile(w.client(nil), client.Query{}, client.ExportOptions{})
	want(t, w.deciderOf(file, trust.Config{}).Gate(t.Context(), gateOf(signer)), trust.Yes, "")

	w.webSigners("a.example", 1)
	genuine := did.Documents{signer.DID(): w.documents[signer.DID()]}
	want(t, w.deciderOf(file, trust.Config{Documents: genuine}).Gate(t.Context(), gateOf(signer)), trust.No, "0 of the 1")
}

func TestAnExportRulesOutOnlyTheVetoesThatItWouldHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	approver, objector := w.newSigner(), w.newSigner()
	policy := gateOf(approver)
	policy.Veto = []trust.Veto{{Type: "acme:veto", Signers: []string{objector.DID()}}}
	gate := func(c *client.Client, query client.Query) *trust.Decision {
		return w.deciderOf(w.exportFile(c, query, client.ExportOptions{}), trust.Config{}).Gate(t.Context(), policy)
	}
	w.publish(approver, approval("Approved"))
	want(t, gate(w.client(nil), client.Query{}), trust.Yes, "")

	veto, anonymous := approval("Stop"), w.config(nil)
	veto.Type, veto.Visibility, veto.Audience, anonymous.Login = "acme:veto", acdp.Restricted, []string{w.reader.DID()}, nil
	w.publish(objector, veto)
	want(t, gate(w.client(nil), client.Query{}), trust.No, "vetoed")
	want(t, gate(w.client(nil), client.Query{Type: approvalType}), trust.Undecided, "do not fit the filter")
	want(t, gate(w.clientOf(anonymous), client.Query{}), trust.Undecided, "made without one")
}

func TestAClaimedRepublicationUndoesNothingThatWasSeenHere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer, maker, reader := w.newSigner(), client.MemoryIn(t.TempDir()), client.MemoryIn(t.TempDir())
	id := w.publish(signer, approval("Approved"))
	saved := w.backUp()
	w.mustEvent(signer, id, acdp.Retraction)
	w.client(reader).Verify(t.Context(), id)
	w.mustEvent(signer, id, acdp.Republication)
	w.client(maker).Verify(t.Context(), id)
	w.restore(saved)
	file := w.exportFile(w.client(maker), client.Query{}, client.ExportOptions{})
	want(t, w.deciderOf(file, trust.Config{}).Gate(t.Context(), gateOf(signer)), trust.Yes, "")
	want(t, w.deciderOf(file, trust.Config{Memory: reader}).Decide(t.Context(), gateOf(signer), id), trust.No, "seen here before")
}

func TestAnExportThatLacksAnyLineIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer := w.newSigner()
	w.mustEvent(signer, w.publish(signer, approval("Approved")), acdp.Retraction)
	file := w.exportFile(w.client(nil), client.Query{}, client.ExportOptions{})
	lines := bytes.SplitAfter(file, []byte("\n"))
	for start, i := len(lines[0]), 1; start < len(file); start, i = start+len(lines[i]), i+1 {
		for _, damaged := range [][]byte{file[:start], file[:start+len(lines[i])/2], append(file[:start:start], file[start+len(lines[i]):]...)} {
			if _, err := client.OpenExport(bytes.NewReader(damaged)); !errors.Is(err, client.ErrDamagedExport) {
				t.Errorf("damage at line %d gives %v", i+1, err)
			}
		}
	}
}
