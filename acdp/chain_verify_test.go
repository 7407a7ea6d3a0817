package acdp_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/chaintest"
)

func verifyCase(c *chaintest.Case) *acdp.Chain {
	return must(acdp.VerifyChain(c.Roots, must(acdp.ParseEvidence(c.Evidence())), c.Options))
}

func chainScenario(name string) *chaintest.Case {
	cases := chaintest.Scenarios()
	return cases[slices.IndexFunc(cases, func(c *chaintest.Case) bool { return c.Name == name })]
}

// verifyEdited verifies a case after a change to its bundle.
func verifyEdited(c *chaintest.Case, edit func(bundle object)) (*acdp.Chain, error) {
	bundle := decode(c.Evidence())
	edit(bundle)
	evidence, err := acdp.ParseEvidence(must(canon.Marshal(bundle)))
	if err != nil {
		return nil, err
	}
	return acdp.VerifyChain(c.Roots, evidence, c.Options)
}

func TestChainScenarios(t *testing.T) {
	for _, c := range append(chaintest.Scenarios(), chaintest.Large(500)) {
		t.Run(c.Name, func(t *testing.T) {
			got := chaintest.Describe(must(canon.Parse(verifyCase(c).JSON())))
			for name, want := range c.Want {
				if got[name] != want {
					t.Errorf("%s is %q, want %q", name, got[name], want)
				}
			}
		})
	}
}

// Scenario D of chain-006 is among these.
func TestChainRefusesBadOptions(t *testing.T) {
	c := chainScenario("chain-001-A")
	snapshot := func(document object) object {
		return object{"did": producerDID, "instant": "2026-03-01T00:00:00.000Z", "document": document}
	}
	for want, options := range map[string]acdp.ChainOptions{
		"fanout must be from 0 to 100": {Limits: &acdp.ChainLimits{Depth: 10, Nodes: 500, Fanout: 101}},
		"depth must be from 0 to 10":   {Limits: &acdp.ChainLimits{Depth: 11, Nodes: 500}},
		"nodes must be from 1 to 500":  {Limits: &acdp.ChainLimits{}},
		"keyless_attesters":            {Pinned: object{"keyless_attesters": []string{"no DID"}}},
		"two documents at one instant": {Pinned: object{"snapshots": []object{snapshot(object{}), snapshot(object{"id": 1})}}},
	} {
		if _, err := acdp.VerifyChain(c.Roots, must(acdp.ParseEvidence(c.Evidence())), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestChainOptionsHaveOneSpelling(t *testing.T) {
	verdict := func(pinned any, roots ...rune) string {
		c := chainScenario("chain-001-A")
		c.Options.Pinned, c.Roots = pinned, nil
		for _, root := range roots {
			c.Roots = append(c.Roots, chaintest.ID(root))
		}
		return verifyCase(c).Digest
	}
	tidy := verdict(object{"vantages": []string{"a.example", "b.example"}}, 'A', 'B')
	if tidy != verdict(object{"vantages": []string{"b.example", "a.example", "b.example"}, "witnesses": []string{}}, 'B', 'A', 'B') {
		t.Error("order, repeats or an empty list changed the verdict")
	}
	if none := verdict(nil, 'A', 'B'); none == tidy || none != verdict(object{}, 'A', 'B') {
		t.Error("nothing pinned must have one verdict, and it must not be that of a pin")
	}
}

// Scenario E of chain-008 is among these.
func TestEvidenceIsRefusedWhole(t *testing.T) {
	c, entry := chainScenario("chain-001-A"), string(chaintest.ID('C'))
	for want, edit := range map[string]func(object){
		"other than a did:key": func(b object) { member(b, "did_documents")[keySigner(1).DID()] = []any{} },
		"does not define":      func(b object) { b["note"] = "" },
		"evidence_version":     func(b object) { b["evidence_version"] = "acdp-evidence/2" },
		"omitted must be":      func(b object) { b["omitted"] = nil },
		"body.title":           func(b object) { member(b, "contexts", entry, "body")["title"] = 1 },
		"must be acdp://":      func(b object) { member(b, "contexts")["C"] = member(b, "contexts", entry) },
		"at most 1000 items": func(b object) {
			member(b, "did_documents")[producerDID] = slices.Repeat([]any{member(b, "did_documents", "did:web:"+authority, 0)}, 1001)
		},
	} {
		if _, err := verifyEdited(c, edit); acdp.CodeOf(err) != acdp.SchemaViolation || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a schema violation with %q", err, want)
		}
	}
	if annotated := must(verifyEdited(c, func(b object) { b["_note"] = "for people" })); annotated.Digest == verifyCase(c).Digest {
		t.Error("an annotation must be part of the evidence's digest")
	}
}

// These are the scenarios C to F of chain-010. B is in package client.
func TestChainDigests(t *testing.T) {
	c := chainScenario("chain-003-A")
	sealed := verifyCase(c)

	earlier := must(verifyEdited(c, func(b object) {
		delete(member(b, "contexts", string(chaintest.ID('B'))), "lifecycle_events")
		delete(member(b, "contexts", string(chaintest.ID('B'))), "event_receipts")
		member(b, "did_documents")[producerDID] = []object{{"document": object{}, "observed_at": "2026-04-01T00:00:00.000Z"}}
	}))
	if earlier.AsOfDigest != sealed.AsOfDigest || earlier.Digest == sealed.Digest {
		t.Error("evidence from after the as-of time must change the verdict's digest alone")
	}
	if other := must(verifyEdited(c, func(b object) { delete(b, "revocation_discovery") })); other.AsOfDigest == sealed.AsOfDigest {
		t.Error("evidence from before the as-of time must change its digest")
	}

	const members = "as_of as_of_digest chain complete control drift evidence_digest frontier horizon limits nodes " +
		"options_digest require_attested_events roots tainted_paths verdict_digest verdict_version"
	if got := strings.Join(slices.Sorted(maps.Keys(decode(sealed.JSON()))), " "); got != members {
		t.Errorf("the verdict has the members %s", got)
	}

	c.Options.TimedOut = true
	if late := decode(verifyCase(c).JSON()); late["control"] != "timeout" || late["complete"] != false || member(late, "chain")["latest"] != "unknown" {
		t.Errorf("a walk that timed out passes for complete: %v", late)
	}
}

func TestChainProperties(t *testing.T) {
	for seed := range uint64(200) {
		c := chaintest.Random(seed)
		chain := verifyCase(c)
		if !bytes.Equal(chain.JSON(), verifyCase(c).JSON()) {
			t.Fatalf("%s: two runs differ", c.Name)
		}
		if (chain.Control == "") != (len(chain.Frontier) == 0) || chain.Control != "" && strings.HasPrefix(string(chain.Latest), "ok") {
			t.Errorf("%s: the walk is %s with control %q and frontier %v", c.Name, chain.Latest, chain.Control, chain.Frontier)
		}
		for _, node := range chain.Nodes {
			if strings.HasPrefix(string(node.Latest.Verdict), "ok") && node.Latest.Authentic == nil {
				t.Errorf("%s: %s is good without being authentic", c.Name, node.ID)
			}
			if record := node.Latest.Authentic; record != nil && (record.Title() == "Altered" || record.ID() != node.ID) {
				t.Errorf("%s: a forgery of %s is authentic", c.Name, node.ID)
			}
		}
	}
}

func FuzzEvidence(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(chaintest.Random(seed).Evidence())
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		evidence, err := acdp.ParseEvidence(text)
		if err != nil {
			return
		}
		roots, options := []acdp.ID{chaintest.ID('A')}, acdp.ChainOptions{AsOf: noon.AddDate(0, 0, 7)}
		first, err := acdp.VerifyChain(roots, evidence, options)
		if err != nil {
			t.Fatal(err)
		}
		if again := must(acdp.VerifyChain(roots, must(acdp.ParseEvidence(evidence.JSON())), options)); again.Digest != first.Digest {
			t.Fatal("the canonical form of a bundle has another verdict")
		}
	})
}

func BenchmarkVerifyChain(b *testing.B) {
	for _, records := range []int{5, 50, 500} {
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			c := chaintest.Large(records)
			text := c.Evidence()
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				must(acdp.VerifyChain(c.Roots, must(acdp.ParseEvidence(text)), c.Options))
			}
		})
	}
}

func ExampleVerifyChain() {
	text := chainScenario("chain-002-A").Evidence() // as kedge trace --bundle saves it

	evidence, err := acdp.ParseEvidence(text)
	if err != nil {
		panic(err)
	}
	root := acdp.ID("acdp://registry.example/00000000-0000-4000-8000-000000000041")
	decidedAt := time.Date(2026, 3, 20, 0, 0, 0, 0, time.UTC)
	chain, err := acdp.VerifyChain([]acdp.ID{root}, evidence, acdp.ChainOptions{AsOf: decidedAt})
	if err != nil {
		panic(err)
	}
	fmt.Println("then:", chain.AsOf)
	fmt.Println("now:", chain.Latest, chain.Node(root).Drift)
	// Output:
	// then: ok_with_caveats
	// now: refused [revoked_after_as_of]
}
