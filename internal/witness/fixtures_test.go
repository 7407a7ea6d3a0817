package witness_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
	"github.com/kedge-acdp/kedge/internal/witness"
)

// The specification's fixtures wit-001 to wit-005, played against the log of log-001.

const goldenAuthority = "registry.example.com"

func fixture(t *testing.T, name string) canon.Value {
	return must(canon.Parse(vectors.Read(t, "acdp", "schemas", "conformance", name+".json")))
}

func signerOf(keypair canon.Value, keyID string) *did.Signer {
	id, _, _ := strings.Cut(keyID, "#")
	key := ed25519.NewKeyFromSeed(must(hex.DecodeString(keypair.Get("private_seed_hex").Text())))
	return must(must(did.NewSigner(key)).As(id, keyID))
}

func timeIn(value canon.Value) time.Time { return must(time.Parse(time.RFC3339, value.Text())) }

// A goldenLog is a registry that serves any checkpoint, and the true proof from 3 to 5.
type goldenLog struct {
	*client.Client
	issuer    *issuer.Issuer
	documents did.Documents
	golden    canon.Value
	served    atomic.Value
}

func newGoldenLog(t *testing.T) *goldenLog {
	log := fixture(t, "log-001-leaf-and-root-golden")
	registry := signerOf(log.Get("registry_test_keypair"), log.Get("registry_test_keypair").Get("key_id").Text())
	g := &goldenLog{
		issuer: must(issuer.New(goldenAuthority, registry)), documents: did.Documents{},
		golden: log.Get("vectors").Index(0).Get("expected").Get("log_checkpoint"),
	}
	g.trust(registry)
	g.served.Store(g.golden.Raw())
	proof := fixture(t, "log-003-consistency-proof-golden").Get("vectors").Index(0).Get("expected").Get("consistency_proof_response")
	url := serve(t, func(path string) []byte {
		return map[string][]byte{"/log/proof": proof.Raw(), "/log/checkpoint": g.served.Load().([]byte)}[path]
	})
	g.Client = must(client.New(client.Config{Registry: url, Documents: g.documents, Network: client.Network{Routes: map[string]string{goldenAuthority: url}}}))
	return g
}

func serve(t *testing.T, answer func(path string) []byte) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(answer(r.URL.Path)) }))
	t.Cleanup(server.Close)
	return server.URL
}

func (g *goldenLog) trust(signer *did.Signer) {
	g.documents[signer.DID()] = must(did.NewDocument(signer.DID(), signer.Method()))
}

// present signs and serves a checkpoint that a fixture gives without a signature.
func (g *goldenLog) present(checkpoint canon.Value) {
	size, _ := checkpoint.Get("tree_size").Int()
	root := must(hex.DecodeString(strings.TrimPrefix(checkpoint.Get("root_hash").Text(), "sha256:")))
	g.served.Store(must(g.issuer.Checkpoint(checkpoint.Get("log_id").Text(), size, [sha256.Size]byte(root), timeIn(checkpoint.Get("timestamp")))))
}

// cosign runs the witness of a vector, which must sign exactly as the vector says.
func (g *goldenLog) cosign(t *testing.T, keypair, vector canon.Value) *post {
	unsigned := vector.Get("cosignature_unsigned")
	signer := signerOf(keypair, unsigned.Get("witness_id").Text()+"#witness-key-1")
	g.trust(signer)
	p := openPost(t, witness.Config{Signer: signer, Now: func() time.Time { return timeIn(unsigned.Get("witnessed_at")) }})
	must(0, p.Observe(t.Context(), g.Client))
	got, want := p.get("/log/witness").Get("witness_signatures").Index(0), vector.Get("expected")
	if string(got.Filter(func(name string) bool { return name != "signature" }).Raw()) != want.Get("canonical_form").Text() ||
		got.Get("signature").Get("value").Text() != want.Get("signature_value_base64").Text() {
		t.Errorf("cosigned %s", got.Raw())
	}
	return p
}

func (g *goldenLog) firstWitness(t *testing.T) *post {
	golden := fixture(t, "wit-001-cosignature-golden")
	return g.cosign(t, golden.Get("witness_test_keypair"), golden.Get("vectors").Index(0))
}

// count returns how many of the witnesses vouch for the checkpoint that is served.
func (g *goldenLog) count(t *testing.T, witnesses ...client.Witness) (int64, error) {
	checkpoint, err := g.Checkpoint(t.Context(), goldenAuthority)
	if err != nil {
		return 0, err
	}
	count, err := must(g.NewQuorum(witnesses, len(witnesses))).Count(t.Context(), goldenAuthority, checkpoint)
	return int64(count), err
}

func (g *goldenLog) wantCount(t *testing.T, want canon.Value, witnesses ...client.Witness) {
	t.Helper()
	wanted, _ := want.Int()
	if got, err := g.count(t, witnesses...); got != wanted || !want.Exists() {
		t.Errorf("%d witnesses count (%v), want %s", got, err, want.Raw())
	}
}

// claiming is a witness that serves one given cosignature.
func claiming(t *testing.T, id string, cosignature []byte) client.Witness {
	listing := must(canon.Marshal(map[string]any{"witness_id": id, "witness_signatures": []canon.Raw{cosignature}}))
	return client.Witness{DID: id, URL: serve(t, func(string) []byte { return listing })}
}

func TestWit001(t *testing.T) {
	g := newGoldenLog(t)
	g.wantCount(t, fixture(t, "wit-001-cosignature-golden").Get("expected_quorum").Get("witnessed_count"), g.firstWitness(t).named())
}

func TestWit002(t *testing.T) {
	g, scenario := newGoldenLog(t), fixture(t, "wit-002-consistency-refusal").Get("scenario")
	p := openPost(t, witness.Config{})
	g.present(scenario.Get("retained_head"))
	must(0, p.Observe(t.Context(), g.Client))

	g.present(scenario.Get("presented_checkpoint"))
	fork, refused := errors.AsType[*client.Fork](p.Observe(t.Context(), g.Client))
	if !refused || p.cosigned() != 3 || p.get("/log/witness").Get("kedge_forks").Len() != 1 {
		t.Fatalf("got %v, and %s", fork, p.get("/log/witness").Raw())
	}
	evidence := must(canon.Parse(must(os.ReadFile(fork.Path))))
	for saved, given := range map[string]string{"remembered": "retained_head", "served": "presented_checkpoint"} {
		if evidence.Get(saved).Get("root_hash").Text() != scenario.Get(given).Get("root_hash").Text() || !evidence.Get("consistency_proof").Get("consistency_path").Exists() {
			t.Errorf("the evidence is %s", evidence.Raw())
		}
	}

	g.served.Store(g.golden.Raw())
	if must(0, p.Observe(t.Context(), g.Client)); p.cosigned() != 5 {
		t.Error("the genuine checkpoint was refused too")
	}
}

func TestWit003(t *testing.T) {
	g, golden := newGoldenLog(t), fixture(t, "wit-003-quorum-verification")
	var witnesses []client.Witness
	for _, vector := range golden.Get("vectors").Elements() {
		witnesses = append(witnesses, g.cosign(t, vector.Get("witness_test_keypair"), vector).named())
	}
	g.wantCount(t, golden.Get("expected_quorum").Get("witnessed_count"), witnesses...)
}

func TestWit004(t *testing.T) {
	g, golden := newGoldenLog(t), fixture(t, "wit-004-cosignature-key-mismatch")
	id, forged := g.firstWitness(t).named().DID, golden.Get("cosignature").Raw()
	_, err := (&acdp.Verifier{Resolver: g.documents}).VerifyCosignature(t.Context(), forged, id)
	if string(acdp.CodeOf(err)) != golden.Get("expected").Get("error_code").Text() {
		t.Errorf("got %v", err)
	}
	if count, err := g.count(t, claiming(t, id, forged)); count != 0 || acdp.OutcomeOf(err) != acdp.Undecided {
		t.Errorf("a forged cosignature must neither count nor fail the checkpoint: %d, %v", count, err)
	}
}

func TestWit005(t *testing.T) {
	g, scenarios := newGoldenLog(t), fixture(t, "wit-005-quorum-requires-verified-checkpoint").Get("scenarios")
	p := g.firstWitness(t)

	// No record or receipt takes part in the count.
	g.wantCount(t, scenarios.Index(1).Get("expected").Get("witnessed"), p.named())

	altered := bytes.Replace(g.golden.Raw(), []byte("sha256:0b"), []byte("sha256:0c"), 1)
	g.present(must(canon.Parse(altered)))
	trusting := openPost(t, witness.Config{Signer: p.config.Signer})
	must(0, trusting.Observe(t.Context(), g.Client))
	g.served.Store(altered)
	count, err := g.count(t, trusting.named())
	if _, isFork := errors.AsType[*client.Fork](err); count != 0 || isFork || string(acdp.CodeOf(err)) != scenarios.Index(0).Get("expected").Get("error_code").Text() {
		t.Errorf("%d witnesses count for a checkpoint that its registry did not sign: %v", count, err)
	}
}
