// Package edverify checks Ed25519 signatures strictly and quickly.
//
// It accepts exactly what crypto/ed25519 accepts, less the signatures whose key
// or R has small order. In particular it checks [s]B = R + [k]A without the
// cofactor. It sees only public values, so nothing here takes constant time.
//
// In FIPS 140 mode the validated module must do the verifying, so crypto/ed25519
// does. This package then only refuses the encodings of small order.
package edverify

import (
	"crypto/ed25519"
	"crypto/fips140"
	"crypto/sha512"
	"encoding/hex"
	"slices"

	"filippo.io/edwards25519"
	"github.com/cloudflare/circl/math/fp25519"
)

// A Verifier remembers its busiest keys. The zero value is ready, and safe for concurrent use.
type Verifier struct{ busy busyKeys }

// Verify reports whether signature is key's signature of message.
func (v *Verifier) Verify(key *[32]byte, message []byte, signature *[64]byte) bool {
	if fips140.Enabled() {
		return !hasSmallOrder(key) && !hasSmallOrder((*[32]byte)(signature[:32])) && ed25519.Verify(key[:], message, signature[:])
	}
	var c claim
	if !c.set(key, message, signature) {
		return false
	}
	if busy := v.busy.find(key); busy != nil {
		valid := c.holdsByTable(busy.table)
		if valid {
			busy.noteUse()
		}
		return valid
	}
	var a point
	if !a.decode(key) || !c.holdsFor(&a) {
		return false
	}
	if v.busy.earnsTable(key) {
		v.busy.add(key, newTable(&a, keyWindow))
	}
	return true
}

// A claim is the equation [s]B = R + [k]A of one signature.
type claim struct {
	r    [32]byte
	s, k edwards25519.Scalar
}

// set makes the checks that need no arithmetic on the curve.
func (c *claim) set(key *[32]byte, message []byte, signature *[64]byte) bool {
	c.r = [32]byte(signature[:32])
	if _, err := c.s.SetCanonicalBytes(signature[32:]); err != nil || hasSmallOrder(key) || hasSmallOrder(&c.r) {
		return false
	}
	hash := sha512.New()
	hash.Write(c.r[:])
	hash.Write(key[:])
	hash.Write(message)
	_, err := c.k.SetUniformBytes(hash.Sum(make([]byte, 0, sha512.Size)))
	return err == nil
}

// holdsByTable needs no doubling at all.
func (c *claim) holdsByTable(a *table) bool {
	sum := identity
	baseTable().addMultiple(&sum, integer(&c.s), false)
	a.addMultiple(&sum, integer(&c.k), true)
	return sum.encode() == c.r
}

// holdsFor multiplies the equation by v, which halves the length of its
// scalars and so the doublings: [v]R + [u]A - [vs]B = 0. Since v is coprime to
// the order of the whole curve, no false equation becomes true.
func (c *claim) holdsFor(a *point) bool {
	var r point
	// The encoding of a computed point, which R has to equal, is always reduced.
	if y := yOf(&c.r); y != reduced(y) || !r.decode(&c.r) {
		return false
	}
	u, v, uNegative := shortRatio(integer(&c.k))
	sum := sumOfTwo(term{&r, v, false}, term{a, u, uNegative})
	var vs edwards25519.Scalar
	if _, err := vs.SetCanonicalBytes(v.appendBytes(make([]byte, 0, 32))); err != nil {
		return false
	}
	baseTable().addMultiple(&sum, integer(vs.Multiply(&vs, &c.s)), true)
	return sum.isIdentity()
}

// The y of the points of order 1, 2, 4 and 8. Either sign of x gives such a point.
var smallOrderY = []element{
	{1},
	constant("ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f"),
	{0},
	constant("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05"),
	constant("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a"),
}

func hasSmallOrder(encoded *[32]byte) bool {
	return slices.Contains(smallOrderY, reduced(yOf(encoded)))
}

func yOf(encoded *[32]byte) element {
	y := element(*encoded)
	y[31] &= 0x7f
	return y
}

func reduced(e element) element {
	fp25519.Modp(&e)
	return e
}

func constant(littleEndianHex string) element {
	raw, _ := hex.DecodeString(littleEndianHex)
	return element(raw)
}
