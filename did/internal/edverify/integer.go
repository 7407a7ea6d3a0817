package edverify

import (
	"encoding/binary"
	"math/bits"

	"filippo.io/edwards25519"
)

// A uint256 is a struct, since the compiler keeps no array in registers. w0 is the lowest word.
type uint256 struct{ w0, w1, w2, w3 uint64 }

func integer(scalar *edwards25519.Scalar) uint256 { return fromBytes(scalar.Bytes()) }

func fromBytes(raw []byte) uint256 {
	order := binary.LittleEndian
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

// times works modulo 2^256, as plus and minus do.
func (n uint256) times(factor uint64) uint256 {
	high0, low0 := bits.Mul64(n.w0, factor)
	high1, low1 := bits.Mul64(n.w1, factor)
	high2, low2 := bits.Mul64(n.w2, factor)
	return uint256{low0, low1, low2, n.w3 * factor}.plus(uint256{0, high0, high1, high2})
}

// wordAt returns the 64 bits from the given one on, which is at most 192.
func (n uint256) wordAt(bit int) uint64 {
	for ; bit >= 64; bit -= 64 {
		n = uint256{n.w1, n.w2, n.w3, 0}
	}
	return n.shiftRight(bit).w0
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
