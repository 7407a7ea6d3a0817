package corpus

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
)

// TrickyValue returns JSON text without duplicate names, rich in the cases where
// canonicalisers go wrong. Some of it has no canonical form.
func (g Generator) TrickyValue() string { return pick(g, g.object, g.value)(1 + g.IntN(4)) }

// TrickyObject is like TrickyValue, but always an object.
func (g Generator) TrickyObject() string { return g.object(1 + g.IntN(3)) }

func (g Generator) space() string { return pick(g, "", "", "", "", "", " ", "\r\n\t", "\n          ") }

func (g Generator) value(depth int) string {
	switch kind := g.IntN(8); {
	case depth > 0 && kind < 3:
		return g.object(depth)
	case depth > 0 && kind == 3:
		elements := make([]string, g.IntN(5))
		for i := range elements {
			elements[i] = g.value(depth-1) + g.space()
		}
		return "[" + g.space() + strings.Join(elements, ",") + "]"
	case kind%2 == 0:
		return g.number()
	case kind == 7:
		return pick(g, "true", "false", "null")
	}
	return g.quote(g.text())
}

func (g Generator) object(depth int) string {
	var members []string
	seen := make(map[string]bool)
	size := g.IntN(7)
	if depth == 1 && g.IntN(20) == 0 {
		size = 60
	}
	for range size {
		name := g.name()
		if key := fmt.Sprint(name); !seen[key] {
			seen[key] = true
			members = append(members, g.quote(name)+g.space()+":"+g.space()+g.value(depth-1))
		}
	}
	return "{" + strings.Join(members, ","+g.space()) + g.space() + "}"
}

func units(s string) []uint16 { return utf16.Encode([]rune(s)) }

func (g Generator) name() []uint16 {
	switch g.IntN(6) {
	case 0:
		return units(strconv.FormatUint(g.Uint64()>>(30+g.IntN(34)), 10))
	case 1:
		return units(pick(g, "0", "00", "01", "-1", "1.0", "4294967294", "4294967295", "__proto__", "__x", "_x", "toJSON", "dry_run"))
	case 2:
		return units(pick(g, "name", "description", "inputSchema", "outputSchema", "annotations", "title", "Name"))
	case 3:
		return append(units(pick(g, "seven..", "eight...", "a longer shared prefix")), g.text()...)
	}
	return g.text()
}

func (g Generator) text() (text []uint16) {
	for range g.IntN(4) {
		switch kind := g.IntN(150); {
		case kind == 0:
			text = append(text, uint16(0xd800+g.IntN(0x800)))
		case kind < 50:
			text = append(text, uint16(g.IntN(0x80)))
		case kind < 70:
			text = utf16.AppendRune(text, g.Int32N(0x110000)>>g.IntN(10))
		default:
			text = append(text, units(pick(g, "a", "B", "7", "plain words", `"`, `\`, "/", "é", "\u2028", "\ud7ff", "\ue000", "\uffff", "🌍"))...)
		}
	}
	return text
}

// quote spells each character in one of the ways that JSON allows.
func (g Generator) quote(text []uint16) string {
	quoted := []byte(`"`)
	for i := 0; i < len(text); i++ {
		r := rune(text[i])
		switch short := strings.IndexRune("\"\\/\b\f\n\r\t", r); {
		case i+1 < len(text) && utf16.DecodeRune(r, rune(text[i+1])) > 0xffff && g.IntN(2) == 0:
			quoted = append(quoted, string(utf16.Decode(text[i:i+2]))...)
			i++
		case g.IntN(40) == 0 || utf16.IsSurrogate(r) || r < ' ' && short < 0:
			quoted = fmt.Appendf(quoted, pick(g, `\u%04x`, `\u%04X`), r)
		case short >= 0:
			quoted = append(quoted, '\\', `"\/bfnrt`[short])
		default:
			quoted = append(quoted, string(r)...)
		}
	}
	return string(quoted) + `"`
}

func (g Generator) digits(most int) string {
	digits := make([]byte, 1+g.IntN(most))
	for i := range digits {
		digits[i] = pick[byte](g, '0', '9', '0'+byte(g.IntN(10)), '0'+byte(g.IntN(10)))
	}
	return string(digits)
}

func (g Generator) number() string {
	number := pick(g, "", "-") + pick(g, "0", strconv.Itoa(1+g.IntN(9))+g.digits(pick(g, 2, 22)))
	switch g.IntN(6) {
	case 0:
		return number
	case 1:
		f := math.Float64frombits(g.Uint64N(math.Float64bits(math.MaxFloat64)))
		return strconv.FormatFloat(f, 'e', pick(g, -1, 16, 20), 64)
	case 2:
		return number + pick(g, "e", "E+", "e-", "e-0") + strconv.Itoa(g.IntN(pick(g, 25, 25, 330)))
	case 3:
		return number + "." + strings.Repeat("0", g.IntN(8)) + g.digits(10)
	}
	return number + "." + g.digits(18)
}
