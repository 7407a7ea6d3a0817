package canon_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
)

// A reference is a slow and plain canonicaliser that shares no code with the real
// one. It leaves syntax and the spelling of numbers to encoding/json.
type reference struct {
	tokens  []string
	alg     canon.Algorithm
	refused bool
}

var (
	tokenPattern     = regexp.MustCompile(`"(\\.|[^"\\])*"|[-+.\w]+|[][{}]`)
	characterPattern = regexp.MustCompile(`\\u....|\\.|.`)
)

func referenceForm(text []byte, alg canon.Algorithm) (canonical string, ok bool) {
	if !utf8.Valid(text) || !json.Valid(text) {
		return "", false
	}
	r := reference{tokens: tokenPattern.FindAllString(string(text), -1), alg: alg}
	canonical = r.value(1)
	return canonical, !r.refused
}

func (r *reference) next() (token string) {
	token, r.tokens = r.tokens[0], r.tokens[1:]
	return token
}

func (r *reference) value(depth int) string {
	switch token := r.next(); token[0] {
	case '[', '{':
		r.refused = r.refused || depth > canon.MaxDepth
		if token == "{" {
			return r.object(depth)
		}
		var elements []string
		for r.tokens[0] != "]" {
			elements = append(elements, r.value(depth+1))
		}
		return "[" + strings.Join(elements, ",") + r.next()
	case '"':
		return r.quote(codeUnits(token))
	case 't', 'f', 'n':
		return token
	default:
		return r.number(token)
	}
}

func (r *reference) number(token string) string {
	f, _ := strconv.ParseFloat(token, 64)
	if len(token) > 100 {
		if exact, ok := new(big.Rat).SetString(token); ok {
			f, _ = exact.Float64()
		}
	}
	if f == 0 {
		return "0"
	}
	text, err := json.Marshal(f)
	r.refused = r.refused || err != nil
	return string(text)
}

func (r *reference) object(depth int) string {
	members := make(map[string]string) // by a key that sorts as the name does
	for r.tokens[0] != "}" {
		units := codeUnits(r.next())
		name, key := r.quote(units), "name"
		for _, unit := range units {
			key += fmt.Sprintf("%04x", unit)
		}
		index, err := strconv.ParseUint(name[1:len(name)-1], 10, 32)
		if r.alg == canon.CesteralV1 && err == nil && index < math.MaxUint32 && name == fmt.Sprintf(`"%d"`, index) {
			key = fmt.Sprintf("index%010d", index)
		}
		r.refused = r.refused || members[key] != ""
		members[key] = name + ":" + r.value(depth+1)
	}
	var sorted []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		sorted = append(sorted, members[key])
	}
	return "{" + strings.Join(sorted, ",") + r.next()
}

func codeUnits(quoted string) (units []uint16) {
	for _, character := range characterPattern.FindAllString(quoted[1:len(quoted)-1], -1) {
		if digits, ok := strings.CutPrefix(character, `\u`); ok {
			unit, _ := strconv.ParseUint(digits, 16, 16)
			units = append(units, uint16(unit))
			continue
		}
		if character[0] == '\\' {
			_ = json.Unmarshal([]byte(`"`+character+`"`), &character)
		}
		units = append(units, utf16.Encode([]rune(character))...)
	}
	return units
}

func (r *reference) quote(units []uint16) string {
	text := []byte(`"`)
	for i := 0; i < len(units); i++ {
		c := rune(units[i])
		if i+1 < len(units) && utf16.DecodeRune(c, rune(units[i+1])) != utf8.RuneError {
			c = utf16.DecodeRune(c, rune(units[i+1]))
			i++
		}
		switch short := strings.IndexRune("\"\\\b\f\n\r\t", c); {
		case short >= 0:
			text = append(text, '\\', `"\bfnrt`[short])
		case c < ' ' || utf16.IsSurrogate(c):
			r.refused = r.refused || c >= ' ' && r.alg == canon.RFC8785
			text = fmt.Appendf(text, `\u%04x`, c)
		default:
			text = utf8.AppendRune(text, c)
		}
	}
	return string(text) + `"`
}
