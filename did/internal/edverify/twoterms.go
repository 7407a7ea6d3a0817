package edverify

// A term is [n]P, or its negative. n is no longer than a reduced scalar.
type term struct {
	p        *point
	n        uint256
	negative bool
}

// sumOfTwo shares its doublings between the terms.
func sumOfTwo(first, second term) point {
	var ladders [2]ladder
	ladders[0].set(first)
	ladders[1].set(second)
	sum := identity
	for bit := max(first.n.bitLen(), second.n.bitLen()); bit >= 0; bit-- {
		sum.double(bit == 0 || ladders[0].digits[bit]|ladders[1].digits[bit] != 0)
		for i := range ladders {
			l := &ladders[i]
			if digit := l.digits[bit]; digit != 0 {
				odd := max(digit, -digit) / 2
				sum.add(&l.odd[odd], &l.zs[odd], l.negative != (digit < 0))
			}
		}
	}
	return sum
}

const (
	ladderWindow = 5
	ladderRadix  = 1 << ladderWindow
)

// A ladder is a term in non-adjacent form: few digits, each odd and below ladderRadix/2.
type ladder struct {
	digits   [signedScalarBits]int8
	negative bool
	odd      [ladderRadix / 4]addend // P, [3]P, [5]P and so on
	zs       [ladderRadix / 4]element
}

func (l *ladder) set(t term) {
	l.negative = t.negative
	l.setDigits(t.n)
	multiple, twice := *t.p, *t.p
	twice.double(true)
	var step addend
	step.set(&twice)
	for i := range l.odd {
		if i > 0 {
			multiple.add(&step, &twice.z, false)
		}
		l.odd[i].set(&multiple)
		l.zs[i] = multiple.z
	}
}

func (l *ladder) setDigits(n uint256) {
	for bit := 0; n != (uint256{}); {
		zeros := n.lowZeros()
		n, bit = n.shiftRight(zeros), bit+zeros
		if n.w0&1 == 0 {
			continue
		}
		digit := int8(n.w0 % ladderRadix)
		n = n.shiftRight(ladderWindow)
		if digit > ladderRadix/2 {
			digit, n = digit-ladderRadix, n.plus(uint256{w0: 1})
		}
		l.digits[bit] = digit
		bit += ladderWindow
	}
}
