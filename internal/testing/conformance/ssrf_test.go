package conformance

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var ssrfFixtures = family{
	"data-ref-ssrf-001": {run: dataAddresses},
	"data-ref-ssrf-002": {run: dataAddresses},
	"data-ref-ssrf-003": {run: dataRedirects},
	"data-ref-ssrf-004": {run: dataAddresses},
	"data-ref-ssrf-005": {run: dataRedirects},

	"did-ssrf-001": {run: documentAddresses},
	"did-ssrf-002": {run: documentAddresses},
	"did-ssrf-003": {run: documentAddresses},
	"did-ssrf-004": {run: documentAddresses},
	"did-ssrf-005": {run: documentRedirects},
}

// A trap is a network that counts attempts to connect, and never connects.
type trap struct{ dials atomic.Int32 }

// network resolves every name to the given addresses.
func (t *trap) network(answers []string) client.Network {
	answers = slices.Clone(answers) // a look-up can outlive the call that began it
	return client.Network{
		LookupIP: func(context.Context, string) (addresses []netip.Addr, _ error) {
			for _, answer := range answers {
				addresses = append(addresses, netip.MustParseAddr(answer))
			}
			return addresses, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			t.dials.Add(1)
			return nil, errors.New("this test never connects")
		},
	}
}

// TestTheTrapSeesAPublicAddress shows that the tests of forbidden ones can fail.
func TestTheTrapSeesAPublicAddress(t *testing.T) {
	var trap trap
	_, err := must(client.NewResolver(trap.network([]string{publicAddress}))).Resolve(t.Context(), producer)
	if !errors.Is(err, did.ErrUnreachable) || trap.dials.Load() == 0 {
		t.Errorf("got %v after %d attempts to connect", err, trap.dials.Load())
	}
}

// forbiddenAddresses tries a fixture's own target and each additional one, and
// wants no attempt to connect. onHost makes a target from the name of a host.
func forbiddenAddresses(f fixture, target string, onHost func(string) string, try func(fixture, client.Network, string)) {
	refuse := func(f fixture, target string, answers []string) {
		var trap trap
		try(f.root(), trap.network(answers), target)
		if len(answers) > 1 {
			// The fixtures' public address is one for documentation, which the guard
			// refuses by itself. Only a routable one shows that a mixed answer is.
			mixed := append([]string{publicAddress}, answers[1:]...)
			try(f.root(), trap.network(mixed), target)
			slices.Reverse(mixed)
			try(f.root(), trap.network(mixed), target)
		}
		f.equal("attempts to connect", int(trap.dials.Load()), 0)
	}
	answers := textsOf(f.find("input.dns_resolution_results", "input.dns_mock.answers"), "")
	refuse(f, target, answers)
	f.each("input.additional_test_cases", func(f fixture) {
		if f.json.Kind() == canon.Object {
			refuse(f, onHost(f.name()), textsOf(f.at("answers", "dns_resolution_results"), ""))
		} else if _, err := netip.ParseAddr(f.json.Text()); err == nil {
			refuse(f, target, []string{f.json.Text()})
		} else {
			refuse(f, f.json.Text(), answers)
		}
	})
}

// redirects sends a client from one address to each of the fixture's, where good
// content waits, and wants it to follow only within the authority.
func redirects(f fixture, from string, content http.HandlerFunc, try func(w *world, follows bool)) {
	redirect := func(f fixture, to string, follows bool) {
		w := newWorld(f.root())
		handler := func(rw http.ResponseWriter, r *http.Request) {
			if r.Referer() == "" {
				http.Redirect(rw, r, to, w.number("input.redirect_response.status"))
			} else {
				w.note("followed")
				content(rw, r)
			}
		}
		_, address, _ := strings.Cut(strings.Replace(to, ":443/", "/", 1), "://")
		w.serve(from, handler)
		w.serve(address, handler)
		try(w, follows)
		f.equal("followed", w.count("followed") > 0, follows)
		f.equal("attempts to connect to port 443", w.count(publicAddress+":443"), w.count(publicAddress))
	}
	redirect(f, f.text("input.redirect_response.Location"), false)
	if f.find("input.additional_test_cases").Exists() {
		f.each("input.additional_test_cases", func(f fixture) { redirect(f, f.text("redirect_to"), f.at("authority_match").Bool()) })
	}
}

// wantData checks the data at a location, which never changes the body's verdict.
func (w *world) wantData(fetcher *client.Client, location string, fetched bool) {
	report := w.checkData(fetcher, object{"type": "raw_data", "location": location, "content_hash": hashOf([]byte(helloWorld))})
	if fetched {
		w.wantOutcome(report, client.StageData, acdp.Passed)
	} else if err := report.Check(client.StageData).Err; !errors.Is(err, client.ErrRefused) {
		w.Errorf("%s: got %v, want a refusal", location, err)
	}
	w.equal("the body is valid", report.Authentic() != nil, w.at("expected.body_remains_valid").Bool())
}

func dataAddresses(f fixture) {
	onHost := func(host string) string { return "https://" + host + "/data.csv" }
	forbiddenAddresses(f, f.text("input.data_ref_under_test.location"), onHost, func(f fixture, network client.Network, target string) {
		withRegistry(f).wantData(must(client.New(client.Config{Network: network})), target, false)
	})
}

func dataRedirects(f fixture) {
	location := f.text("input.data_ref_under_test.location")
	redirects(f, strings.TrimPrefix(location, "https://"), serveText(helloWorld), func(w *world, follows bool) {
		w.start(testregistry.Options{})
		w.wantData(w.client(), location, follows)
	})
}

func documentAddresses(f fixture) {
	forbiddenAddresses(f, f.text("input.body.agent_id"), did.Web, func(f fixture, network client.Network, target string) {
		newWorld(f).judgeOver(network).wantExpected(request(target+"#key-1", nil))
	})
}

func documentRedirects(f fixture) {
	keyID := f.text("input.did_under_test") + "#key-1"
	document := reply(http.StatusOK, parse(must(did.NewDocument(didOf(keyID), current(keyID))).JSON()))
	redirects(f, documentAddress(didOf(keyID)), document, func(w *world, follows bool) {
		j := w.judgeOver(w.network)
		if !follows {
			j.wantExpected(request(keyID, nil))
			return
		}
		answer, err := j.judge(request(keyID, nil))
		w.wantStatus(answer, http.StatusCreated)
		w.check(err)
	})
}
