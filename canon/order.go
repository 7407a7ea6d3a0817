package canon

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// A sortName is a member's name with its first eight bytes as a number, which
// settles most comparisons.
type sortName struct {
	prefix uint64
	at     uint32
}

// asciiPrefix is a quick namePrefix for a name of plain ASCII at the start of eight bytes.
func asciiPrefix(word []byte, length int) uint64 {
	return binary.BigEndian.Uint64(word) &^ (^uint64(0) >> uint(8*length))
}

// namePrefix returns a number that never orders two names against RFC 8785, if
// their first skip code units are the same.
func (d *document) namePrefix(at uint32, skip int) uint64 {
	var prefix uint64
	name := codeUnits{rest: d.quoted(at)}
	for range skip {
		name.next()
	}
	for shift := 56; shift >= 0; shift -= 8 {
		switch unit := name.next(); {
		case unit < 0:
			return prefix
		case unit >= utf8.RuneSelf:
			return prefix | utf8.RuneSelf<<shift
		default:
			prefix |= uint64(unit) << shift
		}
	}
	return prefix
}

// fewNames is the most that are sorted by insertion.
const fewNames = 32

// sortFewNames sorts names by their prefixes, and reports whether those all differ,
// so that the names are now in RFC 8785 order.
func sortFewNames(names []sortName) (settled bool) {
	settled = true
	for i := 1; i < len(names); i++ {
		name, k := names[i], i
		for ; k > 0 && names[k-1].prefix > name.prefix; k-- {
			names[k] = names[k-1]
		}
		names[k] = name
		if k > 0 && names[k-1].prefix == name.prefix {
			settled = false
		}
	}
	return settled
}

// lastDuplicate returns the later of the last two sorted names that are equal, or 0.
func (d *document) lastDuplicate(names []sortName) uint32 {
	for k := len(names) - 1; k > 0; k-- {
		if a, b := names[k-1], names[k]; a.prefix == b.prefix && d.compareNames(a.at, b.at) == 0 {
			return max(a.at, b.at)
		}
	}
	return 0
}

// sortByPrefixes sorts names that share their first skip characters, after
// sortFewNames if they are few. Where many share eight more, it goes on with the next
// eight, because comparing whole names reads memory all over a large document.
func (d *document) sortByPrefixes(names []sortName, skip int) {
	const maxSkip = 64
	if len(names) > fewNames {
		slices.SortFunc(names, func(a, b sortName) int { return cmp.Compare(a.prefix, b.prefix) })
	}
	for len(names) > 0 {
		prefix, length := names[0].prefix, 1
		for length < len(names) && names[length].prefix == prefix {
			length++
		}
		run := names[:length]
		names = names[length:]
		if length == 1 {
			continue
		}
		if length <= fewNames || prefix&highBits != 0 || skip == maxSkip {
			slices.SortFunc(run, func(a, b sortName) int { return cmp.Or(d.compareNames(a.at, b.at), cmp.Compare(a.at, b.at)) })
			continue
		}
		for i := range run {
			run[i].prefix = d.namePrefix(run[i].at, skip+8)
		}
		d.sortByPrefixes(run, skip+8)
		for i := range run {
			run[i].prefix = prefix
		}
	}
}

func (d *document) compareNames(a, b uint32) int {
	if !d.nodes[a].has(escaped) && !d.nodes[b].has(escaped) {
		return CompareNames(view(d.quoted(a)), view(d.quoted(b)))
	}
	x, y := codeUnits{rest: d.quoted(a)}, codeUnits{rest: d.quoted(b)}
	for {
		if u, v := x.next(), y.next(); u != v || u < 0 {
			return cmp.Compare(u, v)
		}
	}
}

// CompareNames orders UTF-8 strings as RFC 8785 and JavaScript do, by UTF-16 code unit.
func CompareNames(a, b string) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			// Only U+E000 to U+FFFF, which start with 0xEE or 0xEF, are out of byte
			// order: they follow the surrogate pairs, which start with 0xF0 or more.
			if min(x, y) >= 0xee && (x < 0xf0) != (y < 0xf0) {
				return cmp.Compare(y, x)
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// codeUnits reads the inside of a JSON string as UTF-16.
type codeUnits struct {
	rest []byte
	low  rune // the second half of a pair, if it is due
}

// next returns -1 at the end.
func (c *codeUnits) next() (unit rune) {
	if c.low != 0 {
		unit, c.low = c.low, 0
		return unit
	}
	if len(c.rest) == 0 {
		return -1
	}
	unit, size := utf8.DecodeRune(c.rest)
	if unit == '\\' {
		unit, size = decodeEscape(c.rest)
	}
	c.rest = c.rest[size:]
	if unit > 0xffff {
		unit, c.low = utf16.EncodeRune(unit)
	}
	return unit
}

const (
	maxArrayIndex = "4294967294"
	notAnIndex    = len(maxArrayIndex) + 1
)

// indexRank returns the length of a name that JavaScript treats as an array
// index, and notAnIndex for any other name.
func (d *document) indexRank(at uint32) int {
	var digits [len(maxArrayIndex)]byte
	length := 0
	name := codeUnits{rest: d.quoted(at)}
	for unit := name.next(); unit >= 0; unit = name.next() {
		if unit < '0' || unit > '9' || length == len(digits) {
			return notAnIndex
		}
		digits[length] = byte(unit)
		length++
	}
	if length == 0 || length > 1 && digits[0] == '0' || length == len(digits) && string(digits[:]) > maxArrayIndex {
		return notAnIndex
	}
	return length
}

// OrderSensitive reports whether the two algorithms order the members of any
// object in v differently.
func (v Value) OrderSensitive() bool {
	if !v.Exists() || !v.node().has(anyDigitName) {
		return false
	}
	for at := v.at; at < v.node().link; at++ {
		if v.doc.nodes[at].has(digitName) && v.doc.indexesMove(at) {
			return true
		}
	}
	return false
}

// indexesMove reports whether, in RFC 8785 order, an array index follows a longer
// index or a name that is none.
func (d *document) indexesMove(object uint32) bool {
	longest := 0
	for name := d.firstSorted(object); name != 0; name = d.nodes[name].link {
		length := d.indexRank(name)
		if length < longest {
			return true
		}
		longest = length
	}
	return false
}
