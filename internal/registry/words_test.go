package registry

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// Stores hold these terms, so a change here is a change of the stored format.
func TestTermsAreStable(t *testing.T) {
	got := slices.Collect(words("R&D: Straße 東京 ✅ --"))
	if want := []string{"r", "d", "strasse", "東", "京", "東京", "✅", "--"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	derived, err := deriveSecrets([]byte("secret"))
	if term := derived.terms.term(scopePublic, fieldWord, "strasse"); err != nil || term != 0x87fb9a3e3088153c {
		t.Errorf("got %#x, %v", term, err)
	}
}

// FuzzWords checks that a text is found by each of its space-separated parts.
func FuzzWords(f *testing.F) {
	for _, seed := range []string{"", "Licence reviewed.", "東京都の天気 ok", "İ\u0307 ﬃ ㍿", "a\u00a0b \u0301 ❤️", "did:key:z6Mk && ¨"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip()
		}
		indexed := slices.Collect(words(text))
		for part := range strings.FieldsSeq(text) {
			asked := slices.Collect(words(part))
			if len(asked) == 0 || slices.ContainsFunc(asked, func(word string) bool { return word == "" || !slices.Contains(indexed, word) }) {
				t.Errorf("%q asks for %q, and %q has %q", part, asked, text, indexed)
			}
		}
	})
}
