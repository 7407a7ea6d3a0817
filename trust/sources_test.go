package trust_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

func derived(title string, sources ...acdp.ID) acdp.Draft {
	return acdp.Draft{Title: title, Visibility: acdp.Public, DerivedFrom: sources}
}

func (w *world) exportFile(c *client.Client, query client.Query, options client.ExportOptions) []byte {
	w.Helper()
	var file bytes.Buffer
	if err := c.Export(w.Context(), &file, query, options); err != nil {
		w.Fatal(err)
	}
	return file.Bytes()
}

func (w *world) deciderOf(file []byte, config trust.Config) *trust.Decider {
	export := must(client.OpenExport(bytes.NewReader(file)))
	w.Cleanup(export.Close)
	return export.Decider(config)
}

func (w *world) withhold(id acdp.ID) {
	must(w.client(nil).Withhold(w.Context(), w.Operator, id, "Leaked"))
}

func TestStrictGivesOneAnswerEverywhere(t *testing.T) {
	t.Parallel()
	for name, situation := range map[string]struct {
		want   trust.Verdict
		befall func(w *world, signer *did.Signer, source, twin acdp.ID)
	}{
		"stands":    {trust.Yes, func(*world, *did.Signer, acdp.ID, acdp.ID) {}},
		"retracted": {trust.No, func(w *world, signer *did.Signer, source, _ acdp.ID) { w.mustEvent(signer, source, acdp.Retraction) }},
		"a copy":    {trust.No, func(w *world, signer *did.Signer, _, twin acdp.ID) { w.mustEvent(signer, twin, acdp.Retraction) }},
		"revoked":   {trust.No, func(w *world, signer *did.Signer, _, _ acdp.ID) { w.revoke(signer, w.clock.Now().Add(-time.Hour)) }},
		"withheld":  {trust.No, func(w *world, _ *did.Signer, source, _ acdp.ID) { w.withhold(source) }},
		"republished": {trust.Yes, func(w *world, signer *did.Signer, source, _ acdp.ID) {
			w.mustEvent(signer, source, acdp.Retraction)
			w.mustEvent(signer, source, acdp.Republication)
		}},
		"republished by a thief": {trust.No, func(w *world, signer *did.Signer, source, _ acdp.ID) {
			w.mustEvent(signer, source, acdp.Retraction)
			theft := w.clock.Now().Add(time.Second)
			w.mustEvent(signer, source, acdp.Republication)
			w.revoke(signer, theft)
		}},
		"superseded": {trust.Yes, func(w *world, signer *did.Signer, source, _ acdp.ID) {
			w.publish(signer, acdp.Draft{Title: "Again", Visibility: acdp.Public, Supersedes: must(w.client(nil).Get(w.Context(), source))})
		}},
		"out of reach": {trust.Undecided, func(w *world, _ *did.Signer, source, _ acdp.ID) { w.failAt(string(source)) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			measurer, approver, draft := w.newSigner(), w.newSigner(), approval("Approved")
			source, twin := w.publish(measurer, derived("Measured")), w.publish(measurer, derived("Measured"))
			draft.DerivedFrom = []acdp.ID{w.publish(approver, derived("Analysis", source))}
			id := w.publish(approver, draft)
			situation.befall(w, measurer, source, twin)

			ctx, policy := t.Context(), gateOf(approver)
			want(t, w.client(nil).Decide(ctx, policy, id), trust.Yes, "")
			policy.Strict = true
			trace := must(w.client(nil).Trace(ctx, []acdp.ID{id}, client.TraceOptions{}))
			bundle := must(trust.New(trust.Config{}).VerifyChain(ctx, []acdp.ID{id}, trace.Evidence, acdp.ChainOptions{}, nil))
			trace.CheckSources(ctx)
			bundle.CheckSources(ctx)
			file := w.exportFile(w.client(nil), client.Query{Type: approvalType}, client.ExportOptions{Sources: true})
			for asker, decision := range map[string]*trust.Decision{
				"Decide": w.client(nil).Decide(ctx, policy, id), "Gate": w.client(nil).Gate(ctx, policy),
				"a trace": trace.Decision(), "its bundle": bundle.Decision(), "an export": w.deciderOf(file, trust.Config{}).Gate(ctx, policy),
			} {
				if decision.Verdict() != situation.want {
					t.Errorf("%s says %s (%v), want %s", asker, decision.Verdict(), decision.Err(), situation.want)
				}
			}
		})
	}
}

func TestABundleGivesNoYesIfASearchForCopiesFailed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer := w.newSigner()
	request := must(derived("Source").Sign(signer))
	original, copied := w.post(request), w.post(request)
	id := w.publish(w.newSigner(), derived("Report", copied))
	w.mustEvent(signer, original, acdp.Retraction)
	w.failAt("/copies")

	trace := must(w.client(nil).Trace(t.Context(), []acdp.ID{id}, client.TraceOptions{}))
	bundle := must(trust.New(trust.Config{}).VerifyChain(t.Context(), []acdp.ID{id}, trace.Evidence, acdp.ChainOptions{}, nil))
	bundle.CheckSources(t.Context())
	want(t, bundle.Decision(), trust.Undecided, "")
}

func TestStrictReadsEachSourceOfALongChainOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signer := w.newSigner()
	chain := []acdp.ID{w.publish(signer, derived("First"))}
	for i := range 30 {
		chain = append(chain, w.publish(signer, derived(fmt.Sprint("Step ", i), chain[i])))
	}
	w.mustEvent(signer, chain[5], acdp.Retraction)
	var reads atomic.Int64
	w.interfere(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/bulk/") {
			reads.Add(1)
		}
		return false
	})
	for i, result := range w.client(nil).Decide(t.Context(), trust.Policy{AnySigner: true, Strict: true}, chain...).Results() {
		if (result.Err() == nil) != (i < 5) || i > 5 && trust.StandingOf(result.Report) != trust.Standing(acdp.Active) {
			t.Errorf("step %d is %s: %v", i, trust.StandingOf(result.Report), result.Err())
		}
	}
	if reads.Load() > int64(len(chain))+2 {
		t.Errorf("%d records took %d requests", len(chain), reads.Load())
	}
}

func TestAStrictTallyGivesNoYesWithoutTheSources(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	tally := trust.NewTally(trust.Policy{AnySigner: true, Strict: true})
	tally.Add(tally.Check(t.Context(), w.client(nil).Verify(t.Context(), w.publish(w.newSigner(), derived("Alone")))))
	want(t, tally.Decision(), trust.Undecided, "sources were not checked")
}
