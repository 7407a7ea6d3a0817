package terminal_test

import (
	"testing"

	"github.com/kedge-acdp/kedge/internal/terminal"
)

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"⚠\ufe0f 1\ufe0f\u20e3 ‼\ufe0f", "👩\u200d💻 👩🏽\u200d💻 ❤\ufe0f\u200d🔥", "می\u200cخواهم", "क्\u200dष", "ภาษา\u200bไทย",
		"🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
	} {
		if got := terminal.Safe(text); got != text {
			t.Errorf("Safe(%q) = %s", text, got)
		}
	}
}

func TestSafe(t *testing.T) {
	for input, want := range map[string]string{
		"Größe 大小 🌍":                      "Größe 大小 🌍",
		"\x1b[2Jcleared":                  `\u{1B}[2Jcleared`,
		"two\nlines\tand\r":               `two\nlines and\u{D}`,
		"from\r\nWindows":                 `from\nWindows`,
		"\t\r\n":                          `\t\u{D}\n`,
		"a\u200db a\ufe0f a\u200cb":       `a\u{200D}b a\u{FE0F} a\u{200C}b`,
		"⚠\ufe0f\ufe0f\ufe0e":             "⚠\ufe0f" + `\u{FE0F}\u{FE0E}`,
		"ب\u200c\u200d\u200cب":            "ب\u200c" + `\u{200D}\u{200C}ب`,
		"a\ufe0f\u200d💻":                  `a\u{FE0F}\u{200D}💻`,
		"🏴\U000e0068\U000e0069\U000e007f": `🏴\u{E0068}\u{E0069}\u{E007F}`,
		"left\u202eright":                 `left\u{202E}right`,
		"zero\u200bwidth":                 `zero\u{200B}width`,
		"tag\U000e0041":                   `tag\u{E0041}`,
		"fill\u3164er\U000e0100":          `fill\u{3164}er\u{E0100}`,
		"line\u2028\u009b":                `line\u{2028}\u{9B}`,
		"caf\xe9":                         `caf\xe9`,
	} {
		if got := terminal.Safe(input); got != want {
			t.Errorf("Safe(%q) = %s, want %s", input, got, want)
		}
	}
}
