package conformance

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var didFixtures = family{
	"did-001": {run: fetchFailures},

	"dk-001": {run: badKeyDID},
	"dk-002": {run: malformedKeyDIDs},
	"dk-003": {run: keyDIDNotAdvertised, scope: otherRegistry, note: "Kedge's registry advertises `did:key`. The client passes on the refusal of one that does not, without a retry."},
	"dk-004": {run: badKeyDID},
}

// A signatureJudge is a registry and a consumer that resolve DIDs over one network,
// and keep their caches from one request to the next.
type signatureJudge struct {
	*world
	consumer *client.Client
}

func (w *world) judgeOver(network client.Network) signatureJudge {
	w.start(testregistry.Options{Resolver: must(client.NewResolver(network))})
	consumer := must(client.New(client.Config{Registry: "https://" + home, Network: network, Now: w.clock.Now}))
	w.Cleanup(consumer.Close)
	return signatureJudge{w, consumer}
}

func (j signatureJudge) judge(request object) (testregistry.Response, error) {
	report := j.consumer.VerifyDocument(j.Context(), must(acdp.Parse(encode(request))))
	return j.post(request), report.Check(acdp.StageSignature).Err
}

func (j signatureJudge) wantExpected(request object) {
	j.Helper()
	answer, err := j.judge(request)
	j.wantAnswer(answer)
	j.wantVerdict(err)
}

func fetchFailures(f fixture) {
	keyID := f.text("input.key_id")
	hostedBy := func(f fixture, host http.HandlerFunc) {
		w := newWorld(f)
		w.serve(documentAddress(didOf(keyID)), host)
		w.judgeOver(w.network).wantExpected(request(keyID, nil))
	}
	primed := func(f fixture) signatureJudge {
		w := newWorld(f)
		j := w.judgeOver(w.network)
		answer, err := j.judge(request(keyID, nil))
		f.wantStatus(answer, http.StatusCreated)
		f.check(err)
		return j
	}
	f.byName("scenarios", cases{
		"A": func(f fixture) {
			for _, status := range []int{404, 410, 500, 503} {
				hostedBy(f, reply(status, object{}))
			}
		},
		"B": func(f fixture) {
			w := newWorld(f)
			untrusting, silent := w.network, w.network
			untrusting.RootCAs = x509.NewCertPool()
			silent.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, os.ErrDeadlineExceeded }
			w.judgeOver(untrusting).wantExpected(request(keyID, nil))
			w.judgeOver(silent).wantExpected(request(keyID, nil))
		},
		"C": func(f fixture) {
			hostedBy(f, func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("Content-Type", "application/did+json")
				serveText("<html>")(rw, r)
			})
		},
		"D": func(f fixture) {
			j := primed(f)
			before := j.count(documentAddress(producer))
			j.wantExpected(request(key2, nil))
			f.equal("fetches by the registry and the consumer", j.count(documentAddress(producer))-before, 2)
		},
		"E": func(f fixture) {
			j := primed(f)
			for i := range moreThanTheRefreshLimit {
				_, _ = j.judge(request(fmt.Sprint(producer, "#bogus-", i), nil))
			}
			j.wantExpected(request(key2, nil))
		},
	})
}

const moreThanTheRefreshLimit = 10

func badKeyDID(f fixture) { bothJudge(f, request(f.text("input.signature_key_id"), nil)) }

func malformedKeyDIDs(f fixture) {
	f.each("input.cases", func(f fixture) {
		agent := f.text("agent_id")
		bothJudge(f.root(), request(agent+"#"+strings.TrimPrefix(agent, "did:key:"), nil))
	})
}

func keyDIDNotAdvertised(f fixture) {
	w := imitating(f)
	w.serve(home+capabilitiesPath, reply(http.StatusOK, with(capabilities(home), f.object("input.registry_capabilities_excerpt"))))
	w.serve(home+"/contexts", refusal(f.expectedCode()))
	golden := must(acdp.ParseRequest(loadFixture(f.T, "sig-003").at("vectors.0.expected.publish_request_body").Raw()))
	_, err := w.client().Publish(f.Context(), golden)
	f.wantVerdict(err)
	f.equal("attempts", w.count("/contexts"), 1)
}
