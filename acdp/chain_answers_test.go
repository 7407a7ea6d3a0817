package acdp_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/chaintest"
)

// People seal a verdict's digest, so the verdict on the same evidence must never
// change. The first release made every file in testdata/chain: do not edit them.

func TestChainKnownAnswers(t *testing.T) {
	evidence := must(acdp.ParseEvidence(must(os.ReadFile("testdata/chain/evidence.json"))))
	for _, name := range []string{"latest", "as-of", "shallow"} {
		want := must(canon.Parse(must(os.ReadFile("testdata/chain/verdict-" + name + ".json"))))
		chain := must(acdp.VerifyChain(evidence.Roots(), evidence, optionsOf(want)))
		if !bytes.Equal(chain.JSON(), must(canon.Marshal(want))) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, chain.JSON(), want.Raw())
		}
	}
}

// optionsOf returns the options that a verdict states.
func optionsOf(verdict canon.Value) acdp.ChainOptions {
	limit := func(name string) int {
		n, _ := verdict.Get("limits").Get(name).Int()
		return int(n)
	}
	asOf, _ := time.Parse(time.RFC3339, verdict.Get("as_of").Text())
	return acdp.ChainOptions{
		AsOf:   asOf,
		Limits: &acdp.ChainLimits{Depth: limit("max_depth"), Nodes: limit("max_nodes"), Fanout: limit("max_fanout")},
	}
}

func TestChainKnownDigests(t *testing.T) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/chain/digests.txt")))) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), " ")
		if chain := verifyCase(generatedCase(name)); chain.Digest != want {
			t.Errorf("%s: the digest is no longer %s; the verdict is\n%s", name, want, chain.JSON())
		}
	}
}

func generatedCase(name string) *chaintest.Case {
	var seed uint64
	if _, err := fmt.Sscanf(name, "random-%d", &seed); err == nil {
		return chaintest.Random(seed)
	}
	return chainScenario(name)
}
