package edverify

import (
	"encoding/binary"
	"math/bits"

	"filippo.io/edwards25519"
)

// curveOrder is 8L. Working modulo L alone would lose a key's small-order component.
var curveOrder = uint256{0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 1 << 60}.shiftLeft(3)

// shortRatio returns u and an odd v below 2^128 with u = vk, or -u = vk, modulo
// curveOrder. u is at most k, and nearly always about as short as v.
//
// It is the extended Euclidean algorithm, stopped half way. Each remainder is
// its cofactor times k, with signs that alternate.
func shortRatio(k uint256) (u, v uint256, negative bool) {
	previousU, previousV := curveOrder, uint256{}
	u, v = k, uint256{w0: 1}
	for u.w2|u.w3 != 0 {
		for length := u.bitLen(); !previousU.less(u); {
			shift := previousU.bitLen() - length
			multiple := u.shiftLeft(shift)
			if previousU.less(multiple) {
				shift, multiple = shift-1, multiple.shiftRight(1)
			}
			previousU, _ = previousU.minus(multiple)
			previousV = previousV.plus(v.shiftLeft(shift))
		}
		u, v, previousU, previousV, negative = previousU, previousV, u, v, !negative
	}
	// Neighbouring cofactors are coprime, so one of the two is odd.
	if v.w0&1 == 0 {
		return previousU, previousV, !negative
	}
	return u, v, negative
}

// A uint256 is a struct, since the compiler keeps no array in registers. w0 is the lowest word.
type uint256 struct{ w0, w1, w2, w3 uint64 }

func integer(scalar *edwards25519.Scalar) uint256 {
	raw, order := scalar.Bytes(), binary.LittleEndian
	return uint256{order.Uint64(raw), order.Uint64(raw[8:]), order.Uint64(raw[16:]), order.Uint64(raw[24:])}
}

func (n uint256) appendBytes(raw []byte) []byte {
	for _, word := range [...]uint64{n.w0, n.w1, n.w2, n.w3} {
		raw = binary.LittleEndian.AppendUint64(raw, word)
	}
	return raw
}

func (n uint256) bitLen() int {
	switch {
	case n.w3 != 0:
		return 192 + bits.Len64(n.w3)
	case n.w2 != 0:
		return 128 + bits.Len64(n.w2)
	case n.w1 != 0:
		return 64 + bits.Len64(n.w1)
	}
	return bits.Len64(n.w0)
}

// lowZeros counts trailing zero bits, up to 63.
func (n uint256) lowZeros() int { return bits.TrailingZeros64(n.w0 | 1<<63) }

func (n uint256) plus(m uint256) uint256 {
	var carry uint64
	n.w0, carry = bits.Add64(n.w0, m.w0, 0)
	n.w1, carry = bits.Add64(n.w1, m.w1, carry)
	n.w2, carry = bits.Add64(n.w2, m.w2, carry)
	n.w3, _ = bits.Add64(n.w3, m.w3, carry)
	return n
}

func (n uint256) minus(m uint256) (_ uint256, borrow uint64) {
	n.w0, borrow = bits.Sub64(n.w0, m.w0, 0)
	n.w1, borrow = bits.Sub64(n.w1, m.w1, borrow)
	n.w2, borrow = bits.Sub64(n.w2, m.w2, borrow)
	n.w3, borrow = bits.Sub64(n.w3, m.w3, borrow)
	return n, borrow
}

func (n uint256) less(m uint256) bool {
	_, borrow := n.minus(m)
	return borrow != 0
}

func (n uint256) shiftLeft(count int) uint256 {
	for ; count >= 64; count -= 64 {
		n = uint256{0, n.w0, n.w1, n.w2}
	}
	up := uint(count) % 64
	down := 64 - up
	return uint256{n.w0 << up, n.w1<<up | n.w0>>down, n.w2<<up | n.w1>>down, n.w3<<up | n.w2>>down}
}

// shiftRight shifts by fewer than 64 bits.
func (n uint256) shiftRight(count int) uint256 {
	down := uint(count) % 64
	up := 64 - down
	return uint256{n.w0>>down | n.w1<<up, n.w1>>down | n.w2<<up, n.w2>>down | n.w3<<up, n.w3 >> down}
}
