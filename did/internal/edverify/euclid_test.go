package edverify

import (
	"math/rand/v2"
	"testing"

	fp "github.com/cloudflare/circl/math/fp25519"
)

// hardIntegers yields numbers below the modulus whose quotients are huge, or only
// just what the top words suggest, and random ones.
func hardIntegers(modulus uint256, try func(uint256)) {
	random := rand.New(rand.NewPCG(1, 0))
	word := func() uint64 {
		return [...]uint64{0, 1<<64 - 1, 1 << random.IntN(64), random.Uint64(), random.Uint64() >> random.IntN(64)}[random.IntN(5)]
	}
	for range 20000 {
		n := uint256{word(), word(), word(), word() >> 1}
		complement, _ := modulus.minus(n)
		fraction := modulus.shiftRight(random.IntN(64)).plus(uint256{w0: word(), w1: word()})
		for _, k := range []uint256{n, complement, fraction, {random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64() >> 1}} {
			if k.less(modulus) {
				try(k)
			}
		}
	}
}

func TestLeapsEndWhereSingleStepsDo(t *testing.T) {
	for bits, modulus := range map[int]uint256{128: curveOrder, 1: fieldOrder} {
		hardIntegers(modulus, func(k uint256) {
			want := euclid{previousU: modulus, u: k, v: uint256{w0: 1}}
			for want.u.bitLen() > bits {
				want.step()
			}
			if got := runEuclid(modulus, k, bits); got != want {
				t.Fatalf("on %x: %x, want %x", k, got.u, want.u)
			}
		})
	}
}

func TestInvert(t *testing.T) {
	check := func(z element) {
		inverse := invert(z)
		if fp.Mul(&inverse, &inverse, &z); reduced(inverse) != one && reduced(z) != (element{}) {
			t.Fatalf("%v times its inverse is %v", z, inverse)
		}
	}
	hardIntegers(fieldOrder, func(z uint256) { check(element(z.appendBytes(nil))) })
	for _, unreduced := range edgeEncodings() {
		check(unreduced)
	}
}
