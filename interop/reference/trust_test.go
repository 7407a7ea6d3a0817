package reference

import (
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/chaintest"
	"github.com/kedge-acdp/kedge/interop/peers"
	"github.com/kedge-acdp/kedge/trust"
)

func trustReportsOf(t *testing.T, rust *peers.Peer, c chaintest.TrustCase) canon.Value {
	var pins []peers.Args
	for _, pin := range c.Pins {
		pins = append(pins, peers.Args{"issuer": pin.Issuer, "list_id": pin.ListID, "issuer_key_fingerprints": pin.Fingerprints, "floor": pin.MinSerial})
	}
	return ask(t, rust, "trust", peers.Args{
		"bundle": string(c.Evidence()), "roots": c.Roots, "options": must(canon.Parse(c.JSON())).Get("options"), "pins": pins, "now": acdp.FormatTime(chaintest.Now),
	})
}

// compareTrust returns Kedge's reports, once the reference has given the same bytes.
func compareTrust(t *testing.T, rust *peers.Peer, c chaintest.TrustCase) [][]byte {
	_, ours := c.Decide(t.Context())
	theirs := trustReportsOf(t, rust, c)
	for i, report := range ours {
		if text := theirs.Index(i).Text(); text != string(report) || theirs.Len() != len(ours) {
			t.Errorf("%s: %s", c.Name, firstDifference("", must(canon.Parse(report)), must(canon.Parse([]byte(text)))))
		}
	}
	return ours
}

func TestTrustReportsAreIdentical(t *testing.T) {
	rust := peers.Rust.StartFor(t)
	cases := chaintest.TrustScenarios()
	for i := range *bundles {
		cases = append(cases, chaintest.RandomTrust(*seed<<32+uint64(i)))
	}
	outcomes := map[string]int{}
	for _, c := range cases {
		for _, report := range compareTrust(t, rust, c) {
			for _, node := range must(canon.Parse(report)).Get("nodes").Elements() {
				outcomes[node.Get("outcome").Text()]++
			}
		}
	}
	if t.Log(len(cases), "bundles:", outcomes); len(outcomes) < 5 {
		t.Error("the bundles no longer cover every outcome")
	}
}

func TestEachAppliesTheOthersTrustList(t *testing.T) {
	w, rust := newWorld(t), peers.Rust.StartFor(t)
	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		key := w.Key(algorithm, "")
		check(t, key.GiveTo(rust))
		list := map[string]any{"list_id": "main", "entries": []map[string]any{{"origin": chaintest.ID('A').Authority()}}}
		draft := must(acdp.TrustListDraft(list, chaintest.Now, time.Hour))
		theirs := must(rust.Run("sign", must(canon.Marshal(map[string]any{
			"title": draft.Title, "type": draft.Type, "visibility": acdp.Public, "acdp_version": acdp.Version, "metadata": draft.Metadata,
		}))))
		for signer, request := range map[string][]byte{"Kedge": must(draft.Sign(key.Signer)).JSON(), "the reference": theirs} {
			c := chaintest.Carrying(w.Body(request), trust.ListPin{Issuer: key.DID(), ListID: "main"})
			if got := chaintest.Outcomes(compareTrust(t, rust, c)); got != "trusted main 0" {
				t.Errorf("a list by %s under %s gives %s", signer, algorithm, got)
			}
		}
	}
}

func TestTheReferenceTrustsMoreInKnownCases(t *testing.T) {
	rust := peers.Rust.StartFor(t)
	for _, c := range chaintest.StricterTrust() {
		if got := chaintest.Outcomes([][]byte{[]byte(trustReportsOf(t, rust, c).Index(0).Text())}); got != "trusted main 0" {
			t.Errorf("%s: the reference now gives %s", c.Name, got)
		}
	}
}
