package trust_test

import (
	"bytes"
	"crypto/sha256"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/chaintest"
	"github.com/kedge-acdp/kedge/trust"
)

func TestTrustScenarios(t *testing.T) {
	for _, c := range append(chaintest.TrustScenarios(), chaintest.StricterTrust()...) {
		chain, reports := c.Decide(t.Context())
		if got := chaintest.Outcomes(reports); got != c.Outcome {
			t.Errorf("%s: got %q, want %q", c.Name, got, c.Outcome)
		}
		if isTrusted := strings.HasPrefix(chaintest.Outcomes(reports[len(reports)-1:]), "trusted"); !isTrusted && chain.Decision().Err() == nil {
			t.Errorf("%s: yes", c.Name)
		}
	}
}

// These are the scenarios A, D, E and G of trust-007.
func TestATrustReportIsBoundToAVerdictThatItLeavesAlone(t *testing.T) {
	for _, c := range chaintest.TrustScenarios() {
		chain, reports := c.Decide(t.Context())
		for _, text := range reports {
			report := must(canon.Parse(text))
			digest := sha256.Sum256(report.Filter(func(name string) bool { return name != "report_digest" }).Raw())
			if report.Get("report_digest").Text() != acdp.FormatHash(digest) || report.Get("verdict_digest").Text() != chain.Digest {
				t.Errorf("%s: %s", c.Name, text)
			}
		}
		whole := must(canon.Parse(c.Evidence()))
		withoutLists := canon.Extended{Base: whole, With: map[string]any{"contexts": whole.Get("contexts").Filter(func(id string) bool {
			return whole.Get("contexts").Get(id).Get("body").Get("type").Text() != acdp.TypeTrustList
		})}}
		plain := must(acdp.VerifyChain(c.Roots, must(acdp.ParseEvidence(must(canon.Marshal(withoutLists)))), c.Options))
		lasting := func(verdict []byte) []byte {
			return must(canon.Parse(verdict)).Filter(func(name string) bool {
				return name != "evidence_digest" && name != "horizon" && name != "verdict_digest"
			}).Raw()
		}
		if !bytes.Equal(lasting(plain.JSON()), lasting(chain.JSON())) {
			t.Errorf("%s: the lists changed the verdict", c.Name)
		}
	}
}

// A listWorld has a record, an issuer of lists, and one machine that applies them.
type listWorld struct {
	*world
	issuer *did.Signer
	id     acdp.ID
	memory trust.Memory
}

func newListWorld(t *testing.T) *listWorld {
	w := newWorld(t)
	return &listWorld{w, w.newSigner(), w.publish(w.newSigner(), approval("Fine")), client.MemoryIn(t.TempDir())}
}

func (w *listWorld) list(serial int, entries string) *acdp.Request {
	list := map[string]any{"list_id": "main", "serial": serial, "entries": must(canon.Parse([]byte(entries)))}
	draft := must(acdp.TrustListDraft(list, w.clock.Now(), 24*time.Hour))
	draft.Visibility = acdp.Public
	return must(draft.Sign(w.issuer))
}

func (w *listWorld) policy(decider *trust.Decider, held ...*acdp.Request) trust.Policy {
	pin := trust.ListPin{Issuer: w.issuer.DID(), ListID: "main"}
	for _, request := range held {
		pin.Held = append(pin.Held, must(acdp.Parse(request.JSON())))
	}
	return trust.Policy{AnySigner: true, TrustLists: must(decider.TrustLists(pin))}
}

func (w *listWorld) want(verdict trust.Verdict, reason string, held ...*acdp.Request) {
	w.Helper()
	c := w.client(w.memory)
	want(w.T, c.Decide(w.Context(), w.policy(c.Decider(), held...), w.id), verdict, reason)
}

const trustsHome = `[{"origin": "localhost"}]`

// This has the scenarios of trust-003 and trust-004 that span several runs.
func TestASeriesNeverGoesBack(t *testing.T) {
	w := newListWorld(t)
	w.want(trust.Undecided, "no valid version")
	w.post(w.list(5, trustsHome))
	w.want(trust.Yes, "")
	old := w.backUp()
	w.post(w.list(7, `[]`))
	w.want(trust.No, "no_entry")
	w.restore(old)
	w.want(trust.Undecided, "rolled back")
	w.want(trust.No, "equivocation", w.list(7, trustsHome))

	eighth := w.list(8, trustsHome)
	id := w.post(eighth)
	w.want(trust.Yes, "")
	w.mustEvent(w.issuer, id, acdp.Retraction)
	w.want(trust.No, "retracted")
	w.restore(old)
	w.want(trust.No, "retracted", eighth)

	w.mustEvent(w.Operator, w.post(w.list(9, trustsHome)), acdp.Retraction)
	w.want(trust.Yes, "")
	w.clock.Advance(25 * time.Hour)
	w.want(trust.No, "list_window")
}

func TestAListThatMayBeStaleGivesNoYes(t *testing.T) {
	w := newListWorld(t)
	held := w.list(1, trustsHome)
	w.want(trust.Yes, "", held)
	w.interfere(func(out http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("type") == acdp.TypeTrustList {
			unavailable(out)
		}
		return r.URL.Query().Get("type") == acdp.TypeTrustList
	})
	w.want(trust.Undecided, "could not be read", held)
}

func TestAThiefBringsNoListBack(t *testing.T) {
	w := newListWorld(t)
	id := w.post(w.list(1, trustsHome))
	w.mustEvent(w.issuer, id, acdp.Retraction)
	theft := w.clock.Now().Add(time.Second)
	w.mustEvent(w.issuer, id, acdp.Republication)
	w.post(w.list(2, trustsHome))
	w.revoke(w.issuer, theft)
	w.want(trust.No, "retracted")
}

func TestRequiredProfiles(t *testing.T) {
	w := newListWorld(t)
	w.want(trust.Yes, "", w.list(1, `[{"origin": "localhost", "required_profiles": ["acdp-registry-receipts", "acdp-registry-lifecycle"]}]`))
	w.want(trust.No, "profile_missing", w.list(2, `[{"origin": "localhost", "required_profiles": ["acdp-registry-unheard-of"]}]`))
}

// Offline, a ctx_id is only what the file says, and a registry's profiles are unknown.
func TestOfflineListsNeedProof(t *testing.T) {
	w := newListWorld(t)
	envelope := must(acdp.Parse(must(w.client(nil).Get(t.Context(), w.id)).JSON()))
	key := must(did.ParseDocument(w.Do(t, http.MethodGet, "/.well-known/did.json", nil).JSON.Raw()))
	for _, c := range []struct {
		documents did.Documents
		entries   string
		verdict   trust.Verdict
		reason    string
	}{
		{did.Documents{key.ID(): key}, trustsHome, trust.Yes, ""},
		{nil, trustsHome, trust.Undecided, "no verified receipt"},
		{did.Documents{key.ID(): key}, `[{"origin": "localhost", "required_profiles": ["acdp-registry-lifecycle"]}]`, trust.Undecided, "demands profiles"},
	} {
		decider := trust.New(trust.Config{Documents: c.documents, Now: w.clock.Now})
		tally := trust.NewTally(w.policy(decider, w.list(1, c.entries)))
		tally.Add(tally.Check(t.Context(), decider.VerifyDocument(t.Context(), envelope)))
		want(t, tally.Decision(), c.verdict, c.reason)
	}
}
