package reference

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/keylesstest"
	"github.com/kedge-acdp/kedge/internal/testing/oidctest"
	"github.com/kedge-acdp/kedge/interop/peers"
)

// Each twist meets each other one, without an as-of time and with two.
func TestKeylessChainVerdictsAreIdentical(t *testing.T) {
	rust := peers.Rust.StartFor(t)
	verdicts := map[acdp.ChainVerdict]int{}
	for first := range keylesstest.Twists {
		for second := range first + 1 {
			c := keylesstest.New(first, second)
			for _, asOf := range []time.Time{{}, keylesstest.Start.Add(-time.Millisecond), keylesstest.Start.Add(7 * time.Minute)} {
				name := fmt.Sprint("twists ", first, " and ", second, " as of ", asOf)
				verdicts[compareChains(t, rust, name, c.Evidence(), c.Record.ID(), asOf, c.KeyAttesters)]++
			}
		}
	}
	if t.Log(verdicts); len(verdicts) < 3 {
		t.Error("the bundles no longer cover the verdicts")
	}
}

func compareChains(t *testing.T, rust *peers.Peer, name string, bundle []byte, root acdp.ID, asOf time.Time, keyAttesters []string) acdp.ChainVerdict {
	ours := must(acdp.VerifyChain([]acdp.ID{root}, must(acdp.ParseEvidence(bundle)), acdp.ChainOptions{AsOf: asOf, KeyAttesters: keyAttesters}))
	options := peers.Args{"pinned": peers.Args{"keyless_attesters": keyAttesters}}
	if !asOf.IsZero() {
		options["as_of"] = acdp.FormatTime(asOf)
	}
	theirs := ask(t, rust, "chain", peers.Args{"bundle": string(bundle), "roots": ours.Roots, "options": options}).Text()
	if theirs != string(ours.JSON()) {
		t.Errorf("%s: %s", name, firstDifference("", must(canon.Parse(ours.JSON())), must(canon.Parse([]byte(theirs)))))
	}
	return ours.Latest
}

func TestKeylessRecordsVerifyInBothDirections(t *testing.T) {
	const subject, attester = "repo:acme/app", "did:web:" + authority
	issuer := oidctest.Start(t.Cleanup, time.Now)
	d := deploy(t, "--oidc-issuer", issuer.URL, "--resolve", strings.TrimPrefix(issuer.URL, "https://")+"="+issuer.Base)
	controller := d.webDID("ci")
	document := must(must(did.NewDocument(controller, d.Key(did.Ed25519, controller).Method())).Allow(did.Grant{Workload: did.Workload{Issuer: issuer.URL, Subject: subject}}))
	d.mux.HandleFunc("/ci/did.json", func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Type", "application/did+json")
		_, _ = response.Write(document.JSON())
	})

	check(t, os.WriteFile(filepath.Join(d.kedge.Home, "token"), []byte(issuer.Token(subject, attester, nil)), 0o600))
	ids := []string{d.run(t, "publish", "--keyless", "--id-token-file", "token", "--did", controller, "--title", "Built", "--visibility", "public")}
	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		question := peers.Args{"controller": controller, "issuer": issuer.URL, "subject": subject, "token": issuer.Token(subject, attester, nil), "algorithm": algorithm}
		ids = append(ids, ask(t, d.rust, "publish-keyless", question).Get("ctx_id").Text())
		wantRefusal(t, d.rust.Ask("publish-keyless", question, nil), "has been used")
	}
	if listed, _ := ask(t, d.rust, "key-attestations", peers.Args{"controller": controller}).Int(); listed != 3 {
		t.Errorf("the reference lists %d attestations", listed)
	}
	for i, id := range ids {
		ask(t, d.rust, "fetch", peers.Args{"ctx_id": id, "key_attesters": []string{attester}})
		wantRefusal(t, d.rust.Ask("fetch", peers.Args{"ctx_id": id}, nil), "attester")
		if output := d.run(t, "verify", id, "--key-attester", attester); !strings.Contains(output, subject) {
			t.Errorf("verify names no workload:\n%s", output)
		}
		name := fmt.Sprint(i, ".json")
		d.run(t, "trace", id, "--key-attester", attester, "--bundle", name)
		bundle := must(os.ReadFile(filepath.Join(d.kedge.Home, name)))
		if verdict := compareChains(t, d.rust, id, bundle, acdp.ID(id), time.Time{}, []string{attester}); verdict != acdp.ChainWithCaveats {
			t.Errorf("%s is %s", id, verdict)
		}
	}
}
