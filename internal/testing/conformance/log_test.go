package conformance

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

var logFixtures = family{
	"log-001": {run: goldenLog},
	"log-002": {run: wrongInclusionPath},
	"log-003": {run: goldenConsistency},
	"log-004": {run: alteredCheckpoint},
	"log-005": {run: proofWithoutReceipt},
}

func (f fixture) goldenProof() object {
	expected := loadFixture(f.T, "log-001").in("vectors.0.expected")
	return with(expected.at("log_inclusion"), object{"log_checkpoint": expected.at("log_checkpoint")})
}

// proved has a client fetch an envelope, and then its proof, from a log.
func proved(f fixture, envelope object, proof any) *acdp.Report {
	w := imitating(f, acdp.ProfileReceipts, acdp.ProfileLog)
	w.serve(home+"/log/proof", reply(http.StatusOK, proof))
	return w.verifyServed(envelope)
}

// issueCheckpoint signs one of a vector's checkpoints as the registry would.
func (f fixture) issueCheckpoint(prefix string) object {
	signer, unsigned := f.testSigner(homeKey), f.in(prefix+"checkpoint_unsigned")
	f.wantSigned(signer, unsigned.json, prefix+"checkpoint_canonical_form", prefix+"checkpoint_hash", prefix+"signature_value_base64")
	issued := parse(must(must(issuer.New(home, signer)).Checkpoint(
		unsigned.text("log_id"), int64(unsigned.number("tree_size")), digestOf(unsigned.text("root_hash")), unsigned.time("timestamp"))))
	f.equal("the issued signature", textAt(issued, "signature.value"), f.text("expected."+prefix+"signature_value_base64"))
	return decode(issued)
}

func goldenLog(f fixture) {
	f.each("vectors", func(f fixture) {
		for i, leaf := range f.at("leaves").Elements() {
			receipt := with(leaf, object{"leaf_version": absent, "receipt_hash": absent, "registry_did": didOf(homeKey)})
			built := must(issuer.Leaf(encode(statement(receipt, homeKey))))
			f.equal("leaf", string(built), f.text("expected.leaf_canonical_forms."+strconv.Itoa(i)))
			f.equal("leaf hash", acdp.FormatHash(protocol.LeafHash(built)), f.text("expected.leaf_hashes."+strconv.Itoa(i)))
		}
		f.sameJSON("the checkpoint", f.issueCheckpoint(""), f.at("expected.log_checkpoint"))
		report := proved(f, f.golden(), f.goldenProof())
		f.check(report.Err())
		f.equal("the proved root", report.Authentic().Inclusion().Checkpoint().Root(), f.text("expected.root_hash"))

		f.equal("the empty root", textAt(withRegistry(f).get("/log/checkpoint").JSON, "root_hash"), f.text("expected.empty_tree_root_hash"))
		w := registryWithLeaves(f, f.at("expected.leaf_hashes"))
		proof := w.get("/log/proof?leaf_index=0").JSON
		f.equal("the registry's root", textAt(proof, "log_checkpoint.root_hash"), f.text("expected.root_hash"))
		f.sameJSON("the registry's path", proof.Get("inclusion_path"), f.at("expected.log_inclusion.inclusion_path"))
	})
}

// registryWithLeaves puts the fixture's hashes into a real registry's tree. A
// publish cannot, because the registry picks each ctx_id at random.
func registryWithLeaves(f fixture, hashes canon.Value) *world {
	w, golden := withRegistry(f), f.golden()
	f.check(w.Store.Update(f.Context(), func(tx *store.Tx) error {
		var records []*store.NewRecord
		for _, hash := range textsOf(hashes, "") {
			record := &store.NewRecord{LeafHash: digestOf(hash), Record: store.Record{Body: encode(golden["body"]), Receipt: encode(golden["registry_receipt"])}}
			record.ID, record.Terms = record.LeafHash[:16], store.NewTerms([]store.Term{1})
			records = append(records, record)
		}
		return tx.Append(f.Context(), records)
	}))
	return w
}

func digestOf(hash string) [sha256.Size]byte {
	return [sha256.Size]byte(must(hex.DecodeString(strings.TrimPrefix(hash, "sha256:"))))
}

func wrongInclusionPath(f fixture) {
	proof := f.at("input.log_inclusion")
	f.wantOnlyFailure(proved(f, f.golden(), proof), acdp.StageLog)
	f.wantOnlyFailure(proved(f, with(f.golden(), object{"log_inclusion": proof}), f.goldenProof()), acdp.StageLog)
}

func goldenConsistency(f fixture) {
	f.each("vectors", func(f fixture) {
		first, second := f.issueCheckpoint("first_"), f.issueCheckpoint("second_")
		proof := f.at("expected.consistency_proof_response")
		served := registryWithLeaves(f, f.at("leaf_hashes")).get(
			fmt.Sprintf("/log/proof?first=%d&second=%d", intOf(proof.Get("first_tree_size")), intOf(proof.Get("second_tree_size"))))
		f.sameJSON("the registry's path", served.JSON.Get("consistency_path"), proof.Get("consistency_path"))

		follow := func(first, second, proof any) error {
			w := imitating(f, acdp.ProfileReceipts, acdp.ProfileLog)
			c := w.client()
			w.serve(home+"/log/proof", reply(http.StatusOK, proof))
			w.serve(home+"/log/checkpoint", reply(http.StatusOK, first))
			must(c.Checkpoint(f.Context(), home))
			w.serve(home+"/log/checkpoint", reply(http.StatusOK, second))
			_, err := c.Checkpoint(f.Context(), home)
			return err
		}
		wantFork := func(err error) {
			f.wantCode(err, acdp.InvalidLogProof)
			_, isFork := errors.AsType[*client.Fork](err)
			f.equal("is a fork", isFork, true)
		}
		f.check(follow(first, second, proof))
		for i := range proof.Get("consistency_path").Len() {
			path := textsOf(proof.Get("consistency_path"), "")
			path[i] = hashOf(nil)
			wantFork(follow(first, second, with(proof, object{"consistency_path": path})))
		}
		for _, change := range []object{{"root_hash": hashOf(nil)}, {"tree_size": 4}} {
			wantFork(follow(statement(with(first, change), homeKey), second, proof))
			wantFork(follow(first, statement(with(second, change), homeKey), proof))
		}
	})
}

func alteredCheckpoint(f fixture) {
	w, checkpoint := imitating(f), f.at("input.log_checkpoint")
	w.serve(home+"/log/checkpoint", reply(http.StatusOK, checkpoint))
	_, err := w.client().Checkpoint(f.Context(), home)
	f.wantVerdict(err)
	f.wantOnlyFailure(proved(f, f.golden(), with(f.goldenProof(), object{"log_checkpoint": checkpoint})), acdp.StageLog)
}

func proofWithoutReceipt(f fixture) {
	// The reason is the receipt's own verdict: Unchecked if absent, Failed if invalid.
	wantUnverifiable := func(f fixture, receipt, proof any) {
		report := imitating(f).verifyServed(with(f.golden(), object{"registry_receipt": receipt, "log_inclusion": proof}))
		f.wantOutcome(report, acdp.StageLog, acdp.Unchecked)
		f.contains("the log's verdict", report.Check(acdp.StageLog).Detail, f.text("expected.log_inclusion"))
		f.wantOutcome(report, acdp.StageReceipt,
			map[string]acdp.Outcome{"receipt_absent": acdp.Unchecked, "receipt_invalid": acdp.Failed}[f.text("expected.log_inclusion_reason")])
		f.equal("counts as logged", report.Authentic().Inclusion() != nil, false)
	}
	f.byName("scenarios", cases{
		"A": func(f fixture) { wantUnverifiable(f, absent, f.goldenProof()) },
		"B": func(f fixture) {
			wantUnverifiable(f, loadFixture(f.T, "rcpt-002").at("input.registry_receipt"), f.goldenProof())
		},
		"C": func(f fixture) {
			wantUnverifiable(f, absent, with(f.goldenProof(), object{"leaf": loadFixture(f.T, "log-001").at("vectors.0.leaves.0")}))
		},
		// Kedge requires inclusion wherever the registry advertises a log.
		"D": func(f fixture) { f.wantVerdict(proved(f, f.goldenEnvelope("sig-001"), f.goldenProof()).Err()) },
	})
}
