package canon

import (
	"bytes"
	"math"
	"strconv"
)

const (
	// safeDigits is how many decimal digits always survive a trip through a double.
	safeDigits = 15

	// doubleDigits is how many decimal digits always tell two doubles apart.
	doubleDigits = 17

	maxExactInt = 1 << 53

	tooLarge = "the number is too large for a double"
)

func isDigit(c byte) bool { return c-'0' < 10 }

func skipDigits(text []byte, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

func (p *parser) number(start int) int {
	text, first := p.text, start
	if text[first] == '-' {
		first++
	}
	i := skipDigits(text, first)
	switch {
	case i == first:
		return p.expected(i, "a digit")
	case text[first] == '0' && i > first+1:
		return p.fail(first, "a number cannot have a leading zero")
	}
	canonical := i-first <= safeDigits && (first == start || text[first] != '0')
	if is(text, i, '.') {
		point := i
		if i = skipDigits(text, point+1); i == point+1 {
			return p.expected(i, "a digit after the decimal point")
		}
		canonical = i-first <= safeDigits+1 && text[i-1] != '0' && !bytes.HasPrefix(text[first:i], []byte("0.000000"))
	}
	if byteAt(text, i)|0x20 == 'e' {
		exponent := i + 1
		if sign := byteAt(text, exponent); sign == '+' || sign == '-' {
			exponent++
		}
		if i = skipDigits(text, exponent); i == exponent {
			return p.expected(i, "a digit in the exponent")
		}
		canonical = false
	}
	if canonical {
		return p.add(start, i, verbatim)
	}
	return p.add(start, i, 0)
}

// parseFloat returns the double nearest to a JSON number, unless that is infinite.
func parseFloat(number []byte) (float64, bool) {
	// strconv misplaces the point in some numbers of more than 800 digits.
	if len(number) > 500 {
		number = parseDecimal(nil, number).text()
	}
	f, err := strconv.ParseFloat(view(number), 64)
	return f, err == nil
}

// appendFloat appends a finite f as ECMAScript's Number::toString writes it.
func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size == 0:
		return append(dst, '0')
	case 1e-6 <= size && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if n := len(dst); dst[n-4] == 'e' && dst[n-2] == '0' { // e-07 is written e-7
		dst = append(dst[:n-2], dst[n-1])
	}
	return dst
}

// A decimal is the exact value ±0.digits × 10^exponent. Its digits neither start
// nor end with 0; zero has none, and no exponent.
type decimal struct {
	negative bool
	digits   []byte
	exponent int64
}

// parseDecimal reads a JSON number, and appends its digits to an empty slice.
func parseDecimal(digits, number []byte) decimal {
	number, negative := bytes.CutPrefix(number, []byte("-"))
	point := skipDigits(number, 0)
	digits = append(digits, number[:point]...)
	end := point
	if is(number, point, '.') {
		end = skipDigits(number, point+1)
		digits = append(digits, number[point+1:end]...)
	}
	var exponent int64
	if end < len(number) {
		// Out of range, this gives the nearest 40-bit value, which is as good.
		exponent, _ = strconv.ParseInt(view(number[end+1:]), 10, 40)
	}
	significant := bytes.TrimLeft(digits, "0")
	if len(significant) == 0 {
		return decimal{}
	}
	exponent += int64(point - (len(digits) - len(significant)))
	return decimal{negative, bytes.TrimRight(significant, "0"), exponent}
}

func (d decimal) text() []byte {
	text := []byte("-0.")
	if !d.negative {
		text = text[1:]
	}
	return strconv.AppendInt(append(append(text, d.digits...), "0e"...), d.exponent, 10)
}

func (d decimal) equals(number []byte) bool {
	var digits [32]byte
	other := parseDecimal(digits[:0], number)
	return d.exponent == other.exponent && bytes.Equal(d.digits, other.digits)
}

// isExact reports whether the canonical form of f has the decimal value of number.
func isExact(number []byte, f float64) bool {
	var text, digits [32]byte
	return parseDecimal(digits[:0], number).equals(appendFloat(text[:0], f))
}

// isPrintedDouble reports whether number is f as printf writes it, with more digits
// than it needs: 0.10000000000000001 for 0.1. A whole number without an exponent never
// counts, since it may be an id that only happens to be a double.
func isPrintedDouble(number []byte, f float64) bool {
	var text, digits [32]byte
	written := parseDecimal(digits[:0], number)
	length := len(written.digits)
	isWhole := written.exponent >= int64(length) && !bytes.ContainsAny(number, "eE")
	return !isWhole && length <= doubleDigits && written.equals(strconv.AppendFloat(text[:0], f, 'e', length-1, 64))
}

// Float returns the double nearest to a number. It reports false for other kinds,
// and for a number too large for a double.
func (v Value) Float() (float64, bool) {
	if v.Kind() != Number {
		return 0, false
	}
	if f, ok := parseFloat(v.Raw()); ok {
		return f, true
	}
	return 0, false
}

// Int returns a number whose value is an integer within ±2^53, however it is
// written: 1000, 1000.0 and 1e3 are the same.
func (v Value) Int() (int64, bool) {
	if raw := v.Raw(); len(raw) == 1 { // only a digit is so short
		return int64(raw[0] - '0'), true
	}
	f, ok := v.Float()
	if !ok || f != math.Trunc(f) || math.Abs(f) > maxExactInt || !v.node().has(verbatim) && !isExact(v.Raw(), f) {
		return 0, false
	}
	return int64(f), true
}

// CheckExact returns an [*Error] at the first number in v of which the canonical form
// would lose digits, such as 1790000000123456789 or 1e-400. 0.1 and 1.50E2 lose none,
// nor does a double that is printed with up to 17 digits, such as 0.10000000000000001.
func (v Value) CheckExact() error {
	if !v.Exists() || v.node().has(verbatim) {
		return nil
	}
	for at, end := v.at, v.node().link; at < end; at++ {
		number := Value{v.doc, at}
		if number.node().has(verbatim) || number.Kind() != Number {
			continue
		}
		if f, ok := number.Float(); !ok || !isExact(number.Raw(), f) && !isPrintedDouble(number.Raw(), f) {
			return v.doc.errorAt(int(number.node().start), "the canonical form would change this number's value: write it as a string")
		}
	}
	return nil
}
