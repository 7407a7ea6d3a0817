package edverify

import (
	"math/big"
	"slices"
	"testing"

	fp "github.com/cloudflare/circl/math/fp25519"
)

// The point formulas pass unreduced values from one operation to the next. A
// forger can choose those that carry twice, which random signatures never reach.
func TestFieldLibraryOnValuesThatCarry(t *testing.T) {
	number := func(e element) *big.Int { slices.Reverse(e[:]); return new(big.Int).SetBytes(e[:]) }
	prime := number(fp.P())
	var edges []element
	for _, encoded := range edgeEncodings() {
		edges = append(edges, encoded)
	}
	for _, a := range edges {
		for _, b := range edges {
			check := func(name string, got element, want *big.Int) {
				if number(reduced(got)).Cmp(want.Mod(want, prime)) != 0 {
					t.Fatalf("%s of %v and %v gives %v", name, a, b, got)
				}
			}
			var sum, difference, product, square element
			fp.Add(&sum, &a, &b)
			fp.Sub(&difference, &a, &b)
			fp.Mul(&product, &a, &b)
			fp.Sqr(&square, &a)
			first, second := a, b
			fp.AddSub(&first, &second)
			x, y := number(a), number(b)
			check("Add", sum, new(big.Int).Add(x, y))
			check("Sub", difference, new(big.Int).Sub(x, y))
			check("Mul", product, new(big.Int).Mul(x, y))
			check("Sqr", square, new(big.Int).Mul(x, x))
			check("AddSub", first, new(big.Int).Add(x, y))
			check("AddSub", second, new(big.Int).Sub(x, y))
		}
	}
}
