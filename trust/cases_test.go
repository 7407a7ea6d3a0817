package trust_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

func gateOf(signers ...*did.Signer) trust.Policy {
	policy := trust.Policy{Type: approvalType, Artifacts: []anchor.Digest{artifact}, Current: true}
	for _, signer := range signers {
		policy.Signers = append(policy.Signers, signer.DID())
	}
	return policy
}

func want(t *testing.T, decision *trust.Decision, verdict trust.Verdict, reason string) {
	t.Helper()
	if decision.Verdict() != verdict || !strings.Contains(fmt.Sprint(decision.Reasons()), reason) {
		t.Errorf("got %s for %v, want %s for %q", decision.Verdict(), decision.Reasons(), verdict, reason)
	}
}

func (w *world) mustEvent(signer *did.Signer, id acdp.ID, kind acdp.EventType) {
	w.Helper()
	if w.clock.Advance(time.Minute); !w.event(signer, id, kind) {
		w.Fatalf("the registry refused to have %s %s", id, kind)
	}
}

func (w *world) revoke(key *did.Signer, since time.Time) {
	w.publish(w.Operator, acdp.RevocationDraft(key.PublicKey().Fingerprint(), since, key.DID(), ""))
}

// withoutKedgesLookups makes the registry pass for one that has only the protocol's search.
func (w *world) withoutKedgesLookups() {
	var capabilities map[string]any
	if err := json.Unmarshal(w.Capabilities(), &capabilities); err != nil {
		w.Fatal(err)
	}
	maps.DeleteFunc(capabilities, func(name string, _ any) bool { return strings.HasPrefix(name, "kedge_") })
	w.interfere(func(out http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/copies/") || strings.HasPrefix(r.URL.Path, "/anchors/") {
			w.Errorf("%s was asked of a registry that does not announce it", r.URL.Path)
		}
		return r.URL.Path == "/.well-known/acdp.json" && json.NewEncoder(out).Encode(capabilities) == nil
	})
}

func atEveryKindOfRegistry(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("Kedge", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("another", func(t *testing.T) {
		w := newWorld(t)
		w.withoutKedgesLookups()
		test(t, w)
	})
}

func TestTheZeroValuesAreNoYes(t *testing.T) {
	w := newWorld(t)
	id, c := w.publish(w.newSigner(), approval("Fine")), w.client(nil)
	want(t, new(trust.Decision), trust.Undecided, "nothing was decided")
	want(t, c.Decide(t.Context(), trust.Policy{}, id), trust.Undecided, "must either list its signers")
	want(t, c.Gate(t.Context(), trust.Policy{Artifacts: []anchor.Digest{artifact}}), trust.Undecided, "must either list its signers")
	want(t, c.Decide(t.Context(), trust.Policy{AnySigner: true}), trust.Undecided, "no record")
	want(t, new(trust.Chain).Decision(), trust.Undecided, "nothing was decided")
	if record, err := new(acdp.Report).Record(); record != nil || err == nil {
		t.Errorf("an empty report gives %v, %v", record, err)
	}
	tally := trust.NewTally(trust.Policy{AnySigner: true, Type: "alert"})
	tally.Add(trust.NewTally(trust.Policy{AnySigner: true}).Check(t.Context(), c.Verify(t.Context(), id)))
	want(t, tally.Decision(), trust.Undecided, "no record")
}

func TestACopyFallsWithItsContent(t *testing.T) {
	atEveryKindOfRegistry(t, func(t *testing.T, w *world) {
		signer := w.newSigner()
		request := must(approval("Fine").Sign(signer))
		original, copied, held := w.post(request), w.post(request), must(acdp.Parse(request.JSON()))
		if report := w.client(nil).VerifyDocument(t.Context(), held); report.Err() != nil || report.Authentic().ID() == "" {
			t.Errorf("the signed request was not found to be published: %v", report.Checks())
		}

		w.mustEvent(signer, original, acdp.Retraction)
		want(t, w.client(nil).Decide(t.Context(), trust.Policy{AnySigner: true}, copied), trust.No, "a copy of "+string(original))
		want(t, w.client(nil).Gate(t.Context(), gateOf(signer)), trust.No, "0 of the 1")
		want(t, must(w.client(nil).Trace(t.Context(), []acdp.ID{copied}, client.TraceOptions{})).Decision(), trust.No, "a copy of")
		if err := w.client(nil).VerifyDocument(t.Context(), held).Err(); !errors.Is(err, acdp.ErrRetracted) || w.post(request) != "" {
			t.Errorf("the signed request gives %v, or was published again", err)
		}

		// One republication, through either id, brings the content back.
		w.clock.Advance(time.Minute)
		must(w.client(nil).Republish(t.Context(), signer, copied, ""))
		want(t, w.client(nil).Decide(t.Context(), gateOf(signer), original, copied), trust.Yes, "")

		next := approval("Better")
		next.Supersedes, next.Anchors = must(w.client(nil).Get(t.Context(), original)), []acdp.Anchor{}
		w.publish(signer, next)
		want(t, w.client(nil).Decide(t.Context(), gateOf(signer), copied), trust.No, "superseded: a copy of")
		if must(w.client(nil).Get(t.Context(), copied)).IsCurrent() {
			t.Error("a copy of superseded content is current")
		}
	})
}

func TestACopyAtAnotherRegistryFallsToo(t *testing.T) {
	t.Parallel()
	ours, theirs := newWorld(t), newWorldAt(t, "elsewhere.example")
	signer := ours.newSigner()
	request := must(approval("Fine").Sign(signer))
	original, copied := ours.post(request), theirs.post(request)
	ask := func() *trust.Decision {
		config := ours.config(nil)
		config.Network.Routes[theirs.Authority()] = theirs.front.URL
		return ours.clientOf(config).Decide(t.Context(), gateOf(signer), copied)
	}
	want(t, ask(), trust.Yes, "")
	ours.failAt("/")
	want(t, ask(), trust.Undecided, "")
	ours.interfere(nil)
	ours.mustEvent(signer, original, acdp.Retraction)
	want(t, ask(), trust.No, "a copy of")
}

func TestWhatAStrangersRegistryDoesStaysThere(t *testing.T) {
	t.Parallel()
	ours, theirs, memory := newWorld(t), newWorldAt(t, "elsewhere.example"), client.MemoryIn(t.TempDir())
	signer := ours.newSigner()
	request := must(approval("Fine").Sign(signer))
	original, copied := ours.post(request), theirs.post(request)
	theirs.mustEvent(theirs.Operator, copied, acdp.Retraction)
	theirs.revoke(signer, time.Now().Add(-time.Hour))

	want(t, theirs.client(memory).Decide(t.Context(), gateOf(signer), copied), trust.No, "retracted")
	want(t, ours.client(memory).Decide(t.Context(), gateOf(signer), original), trust.Yes, "")
}

func TestAnUnreadOriginalLeavesItsCopyUndecided(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer := w.newSigner()
	request := must(approval("Fine").Sign(signer))
	original := w.post(request)
	w.post(request)
	w.mustEvent(signer, original, acdp.Retraction)
	// Each of Kedge's own ways to read a record fails in turn, as does the protocol's.
	for _, path := range []string{string(original), "/copies/", "/anchors/", "/contexts/search", "/log/proof"} {
		if w.failAt(path); w.client(nil).Gate(t.Context(), gateOf(signer)).Verdict() == trust.Yes {
			t.Errorf("a yes while %s fails", path)
		}
	}
}

// A flood is a Source in which one record is listed far more often than a gate reads.
type flood struct {
	trust.Source
	copied *acdp.Unverified
}

func (f flood) Find(ctx context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	if query.AnchorHash == "" || query.Signer != f.copied.Agent() {
		return f.Source.Find(ctx, authority, query)
	}
	return func(yield func(trust.Listing, error) bool) {
		for yield(trust.Listing{Match: acdp.Match{ID: f.copied.ID()}, Document: f.copied}, nil) {
			continue
		}
	}
}

func TestAFloodOfCopiesOpensNoGateAndShutsNone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	flooded, other := w.newSigner(), w.newSigner()
	request := must(approval("Fine").Sign(flooded))
	original, copied := w.post(request), w.post(request)
	w.publish(other, approval("Fine"))
	w.mustEvent(flooded, original, acdp.Retraction)

	source := w.Source("")
	decider := trust.New(trust.Config{Source: flood{source, must(source.Envelope(t.Context(), copied))}, Default: w.Authority(), Now: w.clock.Now})
	want(t, decider.Gate(t.Context(), gateOf(flooded)), trust.Undecided, "too many")
	want(t, decider.Gate(t.Context(), gateOf(flooded, other)), trust.Yes, "")
}

func TestARevocationCannotBeCopied(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stolen := w.newSigner()
	request := must(acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), w.clock.Now(), stolen.DID(), "").Sign(w.Operator))
	if first, second := w.post(request), w.post(request); first == "" || first != second {
		t.Errorf("published as %q and as %q", first, second)
	}
}

func TestAThiefBringsNothingBack(t *testing.T) {
	atEveryKindOfRegistry(t, func(t *testing.T, w *world) {
		keys := w.webSigners("signer.example", 2)
		stolen, kept := keys[0], keys[1]
		request := must(approval("Fine").Sign(stolen))
		id, copied := w.post(request), w.post(request)
		w.mustEvent(stolen, id, acdp.Retraction)
		w.mustEvent(stolen, id, acdp.Republication)
		w.revoke(stolen, w.clock.Now())

		want(t, w.client(nil).Decide(t.Context(), gateOf(kept), id), trust.No, "its republication does not count, since its key is revoked")
		want(t, w.client(nil).Decide(t.Context(), gateOf(kept), copied), trust.No, "a copy of")
		want(t, w.client(nil).Gate(t.Context(), gateOf(kept)), trust.No, "")
		for _, root := range []acdp.ID{id, copied} {
			trace := must(w.client(nil).Trace(t.Context(), []acdp.ID{root}, client.TraceOptions{}))
			want(t, trace.Decision(), trust.No, "retracted")
			// So says its bundle, to a machine that has seen nothing.
			offline := must(trust.New(trust.Config{}).VerifyChain(t.Context(), trace.Roots, trace.Evidence, acdp.ChainOptions{}, nil))
			want(t, offline.Decision(), trust.No, "retracted")
		}

		// The owner can, although the registry holds the record to be active.
		w.clock.Advance(time.Minute)
		must(w.client(nil).Republish(t.Context(), kept, id, ""))
		want(t, w.client(nil).Decide(t.Context(), gateOf(kept), id, copied), trust.Yes, "")
	})
}

func TestWhatAThiefWithdrewIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stolen := w.newSigner()
	retracted, superseded := w.publish(stolen, approval("One")), w.publish(stolen, approval("Two"))
	w.mustEvent(stolen, retracted, acdp.Retraction)
	next := approval("Three")
	next.Supersedes = must(w.client(nil).Get(t.Context(), superseded))
	w.publish(stolen, next)
	w.revoke(stolen, w.clock.Now())

	want(t, w.client(nil).Decide(t.Context(), gateOf(stolen), retracted), trust.No, "with a key that is revoked")
	want(t, w.client(nil).Decide(t.Context(), gateOf(stolen), superseded), trust.No, "is signed with a key that is revoked")
}

func TestARestoreUndoesNothingThatWasSeen(t *testing.T) {
	t.Parallel()
	w, folder := newWorld(t), t.TempDir()
	memory, signer, stolen := client.MemoryIn(folder), w.newSigner(), w.newSigner()
	retracted, revoked := w.publish(signer, approval("One")), w.publish(stolen, approval("Two"))
	backup := w.backUp()
	must(w.client(memory).Retract(t.Context(), signer, retracted, ""))
	must(w.client(memory).Publish(t.Context(), must(acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), w.clock.Now(), stolen.DID(), "").Sign(w.Operator))))
	w.restore(backup)

	want(t, w.client(nil).Gate(t.Context(), gateOf(signer, stolen)), trust.Yes, "")
	want(t, w.client(memory).Gate(t.Context(), gateOf(signer, stolen)), trust.No, "")
	want(t, w.client(memory).Decide(t.Context(), gateOf(signer), retracted), trust.No, "as was seen here before")
	want(t, w.client(memory).Decide(t.Context(), gateOf(stolen), revoked), trust.No, "revoked")

	w.clock.Advance(time.Minute)
	must(w.client(memory).Republish(t.Context(), signer, retracted, ""))
	want(t, w.client(memory).Decide(t.Context(), gateOf(signer), retracted), trust.Yes, "")

	// What is damaged may have been a withdrawal.
	for _, file := range must(filepath.Glob(filepath.Join(folder, "*", "*.json"))) {
		if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want(t, w.client(memory).Decide(t.Context(), gateOf(stolen), revoked), trust.Undecided, "is damaged")
}

func TestEachRecordMustBeAboutAnArtifact(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer, rejection, other := w.newSigner(), approval("No"), approval("Another file")
	rejection.Type, other.Anchors = "acme:rejection", []acdp.Anchor{{Scheme: artifact.Scheme, Hash: anchor.NewDigest("", [32]byte{2}).Hash}}
	approved, c := w.publish(signer, approval("Fine")), w.client(nil)
	want(t, c.Decide(t.Context(), gateOf(signer), approved), trust.Yes, "")
	want(t, c.Decide(t.Context(), gateOf(signer), approved, w.publish(signer, other)), trust.No, "anchors none of the artifacts")
	want(t, c.Decide(t.Context(), gateOf(signer), w.publish(signer, rejection)), trust.No, "its type is acme:rejection")
}

func TestAnExpiredRecordIsNotCurrentHoweverItWasVerified(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	draft := approval("Once fine")
	draft.ExpiresAt = time.Now().Add(-time.Hour)
	request := must(draft.Sign(w.newSigner()))
	id := w.post(request)
	for name, record := range map[string]*acdp.Record{
		"Authenticate": new(acdp.Verifier).Authenticate(t.Context(), must(acdp.Parse(request.JSON()))).Authentic(),
		"a chain":      must(w.client(nil).Trace(t.Context(), []acdp.ID{id}, client.TraceOptions{})).Node(id).Latest.Authentic,
	} {
		if record.IsCurrent() {
			t.Errorf("it is current by %s", name)
		}
	}
}

func TestPublishingWithdrawnContentFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	keys := w.webSigners("signer.example", 2)
	private := acdp.Draft{Title: "For its signer alone"}
	request := must(private.Sign(keys[0]))
	id := must(w.client(nil).Publish(t.Context(), request)).ID
	config := w.config(nil)
	config.Login = client.As(keys[0])
	must(w.clientOf(config).Retract(t.Context(), keys[0], id, ""))
	// The second may not read the record.
	for _, c := range []*client.Client{w.clientOf(config), w.client(nil)} {
		_, err := c.Publish(t.Context(), request)
		if withdrawn, ok := errors.AsType[*client.WithdrawnError](err); !ok || withdrawn.ID != id || trust.VerdictOf(err) != trust.No {
			t.Errorf("got %v", err)
		}
	}
}

func TestANewKeyPublishesWhatFellWithTheOldOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	keys := w.webSigners("signer.example", 2)
	fallen := must(w.client(nil).Publish(t.Context(), must(approval("Fine").Sign(keys[0]))))
	w.revoke(keys[0], w.clock.Now())
	anew := must(w.client(nil).Publish(t.Context(), must(approval("Fine").Sign(keys[1]))))
	again := must(w.client(nil).Publish(t.Context(), must(approval("Fine").Sign(keys[1]))))
	if anew.ID == fallen.ID || again.ID != anew.ID {
		t.Errorf("published as %s, %s and %s", fallen.ID, anew.ID, again.ID)
	}
	want(t, w.client(nil).Decide(t.Context(), gateOf(keys[1]), anew.ID), trust.Yes, "")
}

func TestAFailedLoginIsUndecided(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer, restricted := w.newSigner(), approval("For one reader")
	w.reader = w.webSigners("reader.example", 1)[0]
	restricted.Visibility, restricted.Audience = acdp.Restricted, []string{w.reader.DID()}
	w.publish(signer, restricted)
	search := func() (found int, err error) {
		for _, err := range w.client(nil).Search(t.Context(), client.Query{}) {
			if err != nil {
				return found, err
			}
			found++
		}
		return found, nil
	}

	// No earlier call has logged in.
	want(t, w.client(nil).Gate(t.Context(), gateOf(signer)), trust.Yes, "")
	if found, err := search(); found != 1 || err != nil {
		t.Errorf("found %d, %v", found, err)
	}
	w.failAt("/auth/token")
	want(t, w.client(nil).Gate(t.Context(), gateOf(signer)), trust.Undecided, "the login failed")
	if _, err := search(); !errors.Is(err, trust.ErrLoginFailed) {
		t.Errorf("a search ends with %v", err)
	}
}

func TestASlowClockAccusesNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer := w.newSigner()
	id, config := w.publish(signer, approval("Fine")), w.config(nil)
	config.Now = func() time.Time { return w.clock.Now().Add(-3 * time.Minute) }
	want(t, w.clientOf(config).Decide(t.Context(), gateOf(signer), id), trust.Undecided, "check this machine's clock")
	want(t, w.clientOf(config).Gate(t.Context(), gateOf(signer)), trust.Undecided, "check this machine's clock")
}
