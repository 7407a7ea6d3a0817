package review

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func checkSpans(t *testing.T, before, after string) {
	var left, right strings.Builder
	for _, span := range compareTexts(before, after) {
		left.WriteString(span.Same + span.Removed)
		right.WriteString(span.Same + span.Added)
	}
	if spellBeyondASCII(left.String()) != spellBeyondASCII(before) || spellBeyondASCII(right.String()) != spellBeyondASCII(after) {
		t.Fatalf("%q and %q came back as %q and %q", before, after, &left, &right)
	}
}

// Past the library's bound on edits too, nothing is lost or passed off as unchanged.
func TestSpansAddUpToBothTexts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "read", "the", " ", " ", ". ", "\n", "文", "é", "e\u0301", "\u200b", "},"}
	text := func(length int) (s string) {
		for range length {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for i := range 300 {
		shared := text(i)
		checkSpans(t, text(i%7)+shared+text(3*i), text(i%5)+shared+text(2*i))
	}
}

func FuzzSpansAddUpToBothTexts(f *testing.F) {
	f.Add("Read one file. Done.", "Read any file.\nDone")
	f.Fuzz(func(t *testing.T, before, after string) {
		checkSpans(t, strings.ToValidUTF8(before, "?"), strings.ToValidUTF8(after, "?"))
	})
}
