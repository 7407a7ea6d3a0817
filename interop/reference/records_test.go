package reference

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/interop/corpus"
	"github.com/kedge-acdp/kedge/interop/peers"
)

func (w *world) verifyHere(t *testing.T, record []byte) error {
	document, err := acdp.Parse(record)
	if err != nil {
		return err
	}
	return (&acdp.Verifier{Resolver: w.documents}).Verify(t.Context(), document).Err()
}

func tampered(record []byte) []byte {
	return bytes.Replace(record, []byte(`"visibility":"public"`), []byte(`"visibility":"private"`), 1)
}

// Both sign deterministically, so one draft must give one record, signature included.
func TestBothSignTheSameRecord(t *testing.T) {
	for _, program := range []peers.Program{peers.Rust, peers.Python} {
		t.Run(program.Name, func(t *testing.T) {
			w, peer := newWorld(t), program.StartFor(t)
			w.forEachKey(t, func(t *testing.T, key corpus.Key) {
				check(t, key.GiveTo(peer))
				for i := range *records {
					draft := w.Draft(i % 5)
					theirs, err := peer.Run("sign", draft)
					check(t, err)
					if err := w.verifyHere(t, theirs); err != nil {
						t.Fatalf("%v\n%s", err, theirs)
					}
					if ours := must(key.Sign(draft)); !bytes.Equal(ours, must(canon.Canonicalize(theirs, canon.RFC8785))) {
						t.Fatalf("Kedge: %s\nreference: %s", ours, theirs)
					}
					if err := w.verifyHere(t, tampered(theirs)); acdp.CodeOf(err) != acdp.HashMismatch {
						t.Fatalf("a changed record gave %v", err)
					}
				}
			})
		})
	}
}

func TestRustVerifiesOurRecords(t *testing.T) {
	w := newWorld(t)
	rust := w.startRustAlone(t)
	w.forEachKey(t, func(t *testing.T, key corpus.Key) {
		var request []byte
		for i := range *records {
			request = must(key.Sign(w.Draft(i % 5)))
			ask(t, rust, "verify-request", peers.Args{"request": string(request)})
			ask(t, rust, "verify-body", peers.Args{"body": string(w.Body(request))})
		}
		wantRefusal(t, rust.Ask("verify-request", peers.Args{"request": string(tampered(request))}, nil), "mismatch")
		wantRefusal(t, rust.Ask("verify-body", peers.Args{"body": string(w.Body(tampered(request)))}, nil), "mismatch")
	})
}

// The Python package resolves no DID, so it verifies only did:key records whole.
func TestPythonVerifiesOurRecords(t *testing.T) {
	w, python := newWorld(t), peers.Python.StartFor(t)
	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		key := w.Key(algorithm, "")
		var body []byte
		for i := range *records {
			body = w.Body(must(key.Sign(w.Draft(i % 5))))
			ask(t, python, "verify", peers.Args{"text": string(body)})
		}
		wantRefusal(t, python.Ask("verify", peers.Args{"text": string(tampered(body))}, nil), "mismatch")
	}
}

// On any content, a record of the reference's either verifies here, or Kedge can
// reproduce the hash from the known differences. So there are no others.
func TestTrickyContentDiffersOnlyInKnownWays(t *testing.T) {
	w := newWorld(t)
	rust, key := w.startRustAlone(t), w.Key(did.Ed25519, "")
	check(t, key.GiveTo(rust))
	var agreed, differed int
	for range 25 * *records {
		metadata := w.TrickyObject()
		theirs, err := rust.Run("sign", w.DraftWith(metadata))
		if _, ours := canon.Canonicalize([]byte(metadata), canon.RFC8785); (err == nil) != (ours == nil) {
			t.Fatalf("on %s\nKedge: %v\nreference: %v", metadata, ours, err)
		} else if err != nil {
			continue
		}
		switch err := w.verifyHere(t, theirs); {
		case err == nil:
			agreed++
			ask(t, rust, "verify-request", peers.Args{"request": string(must(canon.Canonicalize(theirs, canon.RFC8785)))})
		case strings.Contains(err.Error(), "as the Rust reference does"):
			differed++
		default:
			t.Fatalf("%v\n%s", err, theirs)
		}
	}
	if t.Logf("%d agreed, %d differed in known ways", agreed, differed); agreed == 0 || differed == 0 {
		t.Error("the generator no longer covers both")
	}
}
