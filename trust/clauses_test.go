package trust_test

import (
	"context"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

const rejectionType = "acme:rejection"

func rejection(title string) acdp.Draft {
	draft := approval(title)
	draft.Type = rejectionType
	return draft
}

// approvedUnless returns a policy that is met, unless the objector has a veto.
func (w *world) approvedUnless(objector *did.Signer) trust.Policy {
	approver := w.newSigner()
	w.publish(approver, approval("Fine"))
	return trust.Policy{
		Artifacts: []anchor.Digest{artifact},
		Require:   []trust.Requirement{{Type: approvalType, Signers: []string{approver.DID()}}},
		Veto:      []trust.Veto{{Type: rejectionType, Signers: []string{objector.DID()}}},
	}
}

// wantGate asks on a machine that remembers nothing.
func (w *world) wantGate(policy trust.Policy, verdict trust.Verdict, reason string) {
	w.Helper()
	want(w.T, w.client(nil).Gate(w.Context(), policy), verdict, reason)
}

func (w *world) supersede(signer *did.Signer, id acdp.ID, draft acdp.Draft) acdp.ID {
	draft.Supersedes = w.client(nil).Verify(w.Context(), id).Authentic()
	return w.publish(signer, draft)
}

func TestOnlyItsSignerLiftsAVeto(t *testing.T) {
	atEveryKindOfRegistry(t, func(_ *testing.T, w *world) {
		objector := w.newSigner()
		policy := w.approvedUnless(objector)
		w.publish(w.newSigner(), rejection("By a stranger"))
		w.wantGate(policy, trust.Yes, "")

		request := must(rejection("No").Sign(objector))
		id := w.post(request)
		other := w.post(request)
		w.wantGate(policy, trust.No, "vetoed by "+objector.DID())
		w.mustEvent(objector, id, acdp.Retraction)
		w.wantGate(policy, trust.Yes, "")
		w.mustEvent(objector, other, acdp.Retraction)
		w.mustEvent(objector, id, acdp.Republication)
		w.wantGate(policy, trust.No, "vetoed")
		w.mustEvent(w.Operator, id, acdp.Retraction)
		w.wantGate(policy, trust.No, "vetoed")
	})
}

func TestARegistrysRetractionLiftsNoVeto(t *testing.T) {
	w := newWorld(t)
	objector := w.newSigner()
	policy := w.approvedUnless(objector)
	w.mustEvent(w.Operator, w.publish(objector, rejection("No")), acdp.Retraction)
	w.wantGate(policy, trust.No, "only its signer can lift it")
}

func TestAStolenKeyLiftsNoVeto(t *testing.T) {
	for name, lift := range map[string]func(*world, *did.Signer, acdp.ID){
		"retraction":   func(w *world, key *did.Signer, id acdp.ID) { w.mustEvent(key, id, acdp.Retraction) },
		"next version": func(w *world, key *did.Signer, id acdp.ID) { w.supersede(key, id, approval("Fine after all")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			objector := w.newSigner()
			policy := w.approvedUnless(objector)
			start := w.clock.Now()
			id := w.publish(objector, rejection("No"))
			w.clock.Advance(time.Hour)
			lift(w, objector, id)
			w.clock.Advance(time.Hour)
			w.revoke(objector, w.clock.Now())
			w.wantGate(policy, trust.Yes, "") // it was lifted before the theft

			w.revoke(objector, start.Add(time.Minute))
			w.wantGate(policy, trust.No, "its "+name+" does not count")
			w.revoke(objector, start.Add(-time.Hour))
			w.wantGate(policy, trust.No, "vetoed") // nor does it help to disown the veto itself
		})
	}
}

func TestAVetoOutlastsItsKey(t *testing.T) {
	w := newWorld(t)
	keys := w.webSigners("objector.example", 2)
	policy := w.approvedUnless(keys[0])
	w.publish(keys[0], rejection("No"))
	w.documents[keys[0].DID()] = must(did.NewDocument(keys[0].DID(), keys[1].Method()))
	w.wantGate(policy, trust.Undecided, "may be a veto, and cannot be verified")
}

func TestAVetosNextVersionMayBeOneToo(t *testing.T) {
	w := newWorld(t)
	objector := w.newSigner()
	policy := w.approvedUnless(objector)
	next := rejection("Still no, and no search finds this")
	next.Visibility, next.Audience = acdp.Private, []string{w.reader.DID()}
	id := w.supersede(objector, w.publish(objector, rejection("No")), next)
	w.wantGate(policy, trust.No, string(id))

	next.Title, next.Audience = "Nobody else can read this", []string{}
	w.supersede(objector, id, next)
	w.wantGate(policy, trust.Undecided, "shows no next version")
}

func TestAVetoExpiresOnlyByBothClocks(t *testing.T) {
	w := newWorld(t)
	objector := w.newSigner()
	policy, hold := w.approvedUnless(objector), rejection("Not before the audit")
	hold.ExpiresAt = w.clock.Now().Add(time.Hour)
	w.publish(objector, hold)
	w.wantGate(policy, trust.No, "vetoed")

	fast := w.config(nil)
	fast.Now = func() time.Time { return hold.ExpiresAt }
	want(t, w.clientOf(fast).Gate(t.Context(), policy), trust.Undecided, "clock")
	w.clock.Advance(2 * time.Hour)
	w.wantGate(policy, trust.Yes, "")
}

func TestAVetoThatMayBeHiddenIsUndecided(t *testing.T) {
	w := newWorld(t)
	objector := w.newSigner()
	policy := w.approvedUnless(objector)
	anonymous := w.config(nil)
	anonymous.Login = nil
	want(t, w.clientOf(anonymous).Gate(t.Context(), policy), trust.Undecided, "without a login")
	policy.Veto[0].Public = true
	want(t, w.clientOf(anonymous).Gate(t.Context(), policy), trust.Yes, "")

	for _, policy.Veto[0].Public = range []bool{true, false} {
		w.failAt("/auth/")
		w.wantGate(policy, trust.Undecided, "the login failed")
		w.interfere(func(out http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Get("type") == rejectionType {
				unavailable(out)
			}
			return r.URL.Query().Get("type") == rejectionType
		})
		w.wantGate(policy, trust.Undecided, rejectionType)
	}

	w.interfere(nil)
	restricted := rejection("For the gate's eyes")
	restricted.Visibility, restricted.Audience = acdp.Restricted, []string{w.reader.DID()}
	w.publish(objector, restricted)
	w.wantGate(policy, trust.No, "vetoed")
}

// Each request of a gate is failed in turn, for a veto that a thief has retracted.
func TestNoFailedRequestHidesAVeto(t *testing.T) {
	atEveryKindOfRegistry(t, func(t *testing.T, w *world) {
		objector := w.newSigner()
		policy := w.approvedUnless(objector)
		w.mustEvent(objector, w.publish(objector, rejection("No")), acdp.Retraction)
		w.revoke(objector, w.clock.Now().Add(-time.Second))
		disguise, asked := *w.interference.Load(), make(chan string, 1000)
		failing := func(target string) interference {
			return func(out http.ResponseWriter, r *http.Request) bool {
				if target == "" {
					asked <- r.URL.String()
				} else if target == r.URL.String() {
					unavailable(out)
					return true
				}
				return disguise != nil && disguise(out, r)
			}
		}
		w.interfere(failing(""))
		w.wantGate(policy, trust.No, "its retraction does not count")
		for range len(asked) {
			target := <-asked
			if w.interfere(failing(target)); w.client(nil).Gate(t.Context(), policy).Verdict() == trust.Yes {
				t.Errorf("yes without %s", target)
			}
		}
	})
}

// A flooder lists one record without end, in place of a search's answer.
type flooder struct {
	trust.Source
	listed trust.Listing
}

func (f flooder) Find(context.Context, string, trust.Query) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		for yield(f.listed, nil) {
			continue
		}
	}
}

func TestAFloodHidesNoVeto(t *testing.T) {
	w := newWorld(t)
	id := w.publish(w.newSigner(), approval("Beside the question"))
	source := flooder{listed: trust.Listed(id)}
	source.listed.Document = must(acdp.Parse(must(w.client(nil).Get(t.Context(), id)).JSON()))
	decision := trust.New(trust.Config{Source: source, Registries: []string{"localhost"}}).Gate(t.Context(), w.approvedUnless(w.newSigner()))
	want(t, decision.Clauses()[1].Decision, trust.Undecided, "too many")
}

func TestAVetoIsRemembered(t *testing.T) {
	w := newWorld(t)
	objector, memory := w.newSigner(), client.MemoryIn(t.TempDir())
	policy := w.approvedUnless(objector)
	before := w.backUp()
	w.publish(objector, rejection("No"))
	want(t, w.client(memory).Gate(t.Context(), policy), trust.No, "vetoed")
	w.restore(before)
	want(t, w.client(memory).Gate(t.Context(), policy), trust.Undecided, "was seen here before")

	w.mustEvent(objector, w.publish(objector, rejection("No")), acdp.Retraction)
	want(t, w.client(memory).Gate(t.Context(), policy), trust.Yes, "")
}

func TestAFreshCopyIsAsOldAsItsContent(t *testing.T) {
	w := newWorld(t)
	signer := w.newSigner()
	policy := gateOf(signer)
	policy.MaxAge = time.Hour
	w.publish(signer, approval("Undated"))
	w.wantGate(policy, trust.No, "")

	dated := func(at time.Time) *acdp.Request {
		draft := approval("Dated")
		draft.DataPeriod = acdp.Period{Start: at, End: at}
		return must(draft.Sign(signer))
	}
	w.post(dated(w.clock.Now().Add(2 * time.Hour)))
	held := dated(w.clock.Now())
	w.clock.Advance(2 * time.Hour)
	w.post(held) // which this registry sees for the first time
	decision := w.client(nil).Gate(t.Context(), policy)
	for i, reason := range []string{"no signed date", "after it was published", "it is 2h0m0s old"} {
		found := false
		for _, result := range decision.Results() {
			found = found || result.Err() != nil && strings.Contains(result.Err().Error(), reason)
		}
		if !found || decision.Verdict() != trust.No {
			t.Errorf("case %d: %s, and no result has %q", i, decision.Verdict(), reason)
		}
	}
	w.post(dated(w.clock.Now().Add(-time.Minute)))
	w.wantGate(policy, trust.Yes, "")
}

func TestOnlyAGateTakesClauses(t *testing.T) {
	w := newWorld(t)
	signer := w.newSigner()
	policy := gateOf(signer)
	policy.Veto = []trust.Veto{{Type: rejectionType, Signers: policy.Signers}}
	id := w.publish(signer, approval("Fine"))
	want(t, w.client(nil).Decide(t.Context(), policy, id), trust.Undecided, "only a gate")
	w.wantGate(policy, trust.Yes, "")
	w.publish(signer, rejection("No"))
	w.wantGate(policy, trust.No, "vetoed")

	policy.Require = []trust.Requirement{{Type: approvalType, Signers: policy.Signers}}
	w.wantGate(policy, trust.Undecided, "has its signers")
	w.wantGate(trust.Policy{Artifacts: policy.Artifacts, Veto: policy.Veto}, trust.Undecided, "needs a requirement")
}
