package reference

import (
	"flag"
	"fmt"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/chaintest"
	"github.com/kedge-acdp/kedge/interop/peers"
)

var bundles = flag.Int("bundles", 300, "how many evidence bundles to generate")

func TestChainVerdictsAreIdentical(t *testing.T) {
	rust := peers.Rust.StartFor(t)
	cases := append(chaintest.Scenarios(), chaintest.Large(100))
	for i := range *bundles {
		c := chaintest.Random(*seed<<32 + uint64(i))
		c.Name = fmt.Sprint("seed ", *seed<<32+uint64(i))
		cases = append(cases, c)
	}
	verdicts := map[acdp.ChainVerdict]int{}
	for _, c := range cases {
		ours := must(acdp.VerifyChain(c.Roots, must(acdp.ParseEvidence(c.Evidence())), c.Options))
		verdicts[ours.Latest]++
		options := must(canon.Parse(c.JSON())).Get("options")
		var theirs string
		if err := rust.Ask("chain", peers.Args{"bundle": string(c.Evidence()), "roots": c.Roots, "options": options}, &theirs); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		} else if theirs != string(ours.JSON()) {
			t.Errorf("%s: %s", c.Name, firstDifference("", must(canon.Parse(ours.JSON())), must(canon.Parse([]byte(theirs)))))
		}
	}
	if t.Log(verdicts); len(verdicts) < 4 {
		t.Error("the bundles no longer cover every verdict")
	}
}

// firstDifference looks at the nodes before the rest, which follows from them.
func firstDifference(path string, ours, theirs canon.Value) string {
	differ := func(a, b canon.Value) bool { return string(a.Raw()) != string(b.Raw()) }
	for _, name := range []string{"nodes", "latest", "as_of", "stages"} {
		if differ(ours.Get(name), theirs.Get(name)) {
			return firstDifference(path+"."+name, ours.Get(name), theirs.Get(name))
		}
	}
	for i, element := range ours.Elements() {
		if differ(element, theirs.Index(i)) {
			return firstDifference(fmt.Sprintf("%s[%d]", path, i), element, theirs.Index(i))
		}
	}
	return fmt.Sprintf("at %s\nKedge:     %s\nreference: %s", path, ours.Raw(), theirs.Raw())
}
