package terminal_test

import (
	"testing"

	"github.com/kedge-acdp/kedge/internal/terminal"
)

func TestSafe(t *testing.T) {
	for input, want := range map[string]string{
		"Größe 大小 🌍":             "Größe 大小 🌍",
		"\x1b[2Jcleared":         `\u{1B}[2Jcleared`,
		"two\nlines\tand\r":      `two\nlines\tand\u{D}`,
		"left\u202eright":        `left\u{202E}right`,
		"zero\u200bwidth":        `zero\u{200B}width`,
		"tag\U000e0041":          `tag\u{E0041}`,
		"fill\u3164er\U000e0100": `fill\u{3164}er\u{E0100}`,
		"line\u2028\u009b":       `line\u{2028}\u{9B}`,
		"caf\xe9":                `caf\xe9`,
	} {
		if got := terminal.Safe(input); got != want {
			t.Errorf("Safe(%q) = %s, want %s", input, got, want)
		}
	}
}
