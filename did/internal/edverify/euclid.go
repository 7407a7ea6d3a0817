package edverify

import fp "github.com/cloudflare/circl/math/fp25519"

var (
	// curveOrder is 8L. Working modulo L alone would lose a key's small-order component.
	curveOrder = uint256{0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 1 << 60}.shiftLeft(3)
	fieldOrder = uint256{1<<64 - 19, 1<<64 - 1, 1<<64 - 1, 1<<63 - 1}
)

// shortRatio returns u and an odd v below 2^128 with u = vk, or -u = vk, modulo
// curveOrder. u is at most k, and nearly always about as short as v.
func shortRatio(k uint256) (u, v uint256, negative bool) {
	e := runEuclid(curveOrder, k, 128)
	// Neighbouring cofactors are coprime, so one of the two is odd.
	if e.v.w0&1 == 0 {
		return e.previousU, e.previousV, !e.negative
	}
	return e.u, e.v, e.negative
}

// invert returns 1/z, in a third of the time of fp.Inv. z is not 0.
func invert(z element) (inverse element) {
	z = reduced(z)
	e := runEuclid(fieldOrder, fromBytes(z[:]), 1)
	if e.v.appendBytes(inverse[:0]); e.negative {
		fp.Neg(&inverse, &inverse)
	}
	return inverse
}

// A euclid is the state of the extended Euclidean algorithm on a modulus and k. Each
// remainder u is its cofactor v times k, with signs that alternate.
type euclid struct {
	previousU, u uint256
	previousV, v uint256
	negative     bool // whether it is -u that equals vk
}

// runEuclid stops at the first remainder of at most the given number of bits.
func runEuclid(modulus, k uint256, bits int) euclid {
	e := euclid{previousU: modulus, u: k, v: uint256{w0: 1}}
	for e.u.bitLen() > bits {
		if !e.leap(bits) {
			e.step()
		}
	}
	return e
}

// step divides once.
func (e *euclid) step() {
	for length := e.u.bitLen(); !e.previousU.less(e.u); {
		shift := e.previousU.bitLen() - length
		multiple := e.u.shiftLeft(shift)
		if e.previousU.less(multiple) {
			shift, multiple = shift-1, multiple.shiftRight(1)
		}
		e.previousU, _ = e.previousU.minus(multiple)
		e.previousV = e.previousV.plus(e.v.shiftLeft(shift))
	}
	*e = euclid{e.u, e.previousU, e.v, e.previousV, !e.negative}
}

// leap makes, all at once, as many steps as the top words of the remainders decide
// (Lehmer's method). It leaves u longer than bits, and reports whether it made any.
func (e *euclid) leap(bits int) bool {
	dropped := max(e.previousU.bitLen()-64, 0)
	a, b := e.previousU.wordAt(dropped), e.u.wordAt(dropped)
	floor := uint64(1) << max(bits-dropped, 0)

	// a is ±(ax·previousU - ay·u) and b is ∓(bx·previousU - by·u), in their top words.
	var ax, ay, bx, by uint64 = 1, 0, 0, 1
	odd := false
	for b > floor {
		q, r := a/b, a%b
		// The dropped bits move a remainder by less than its y. The step is right if
		// the true remainder is still between the floor and the one before it.
		y := ay + q*by
		if r < floor || r-floor < y || b-r < y || b-r-y < by {
			break
		}
		a, b, ax, bx, ay, by, odd = b, r, bx, ax+q*bx, by, y, !odd
	}
	if ay == 0 {
		return false
	}
	*e = euclid{
		previousU: difference(e.previousU.times(ax), e.u.times(ay), odd),
		u:         difference(e.previousU.times(bx), e.u.times(by), !odd),
		previousV: e.previousV.times(ax).plus(e.v.times(ay)),
		v:         e.previousV.times(bx).plus(e.v.times(by)),
		negative:  e.negative != odd,
	}
	return true
}

func difference(a, b uint256, reversed bool) uint256 {
	if reversed {
		a, b = b, a
	}
	a, _ = a.minus(b)
	return a
}
