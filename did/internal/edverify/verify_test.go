package edverify

import (
	"crypto/ed25519"
	"crypto/sha512"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"filippo.io/edwards25519"
)

var rounds = flag.Int("rounds", 2, "how many times the differential tests repeat")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plainStrict is the rule that both fast paths must follow, with none of their code.
func plainStrict(key *[32]byte, message []byte, signature *[64]byte) bool {
	weak := func(encoded []byte) bool {
		p, err := new(edwards25519.Point).SetBytes(encoded)
		return err != nil || p.MultByCofactor(p).Equal(edwards25519.NewIdentityPoint()) == 1
	}
	return !weak(key[:]) && !weak(signature[:32]) && ed25519.Verify(key[:], message, signature[:])
}

// comparer returns a function that fails unless both paths give plainStrict's verdict.
func comparer(t *testing.T, key [32]byte) func(message []byte, signature [64]byte) bool {
	var withTable Verifier
	if a := new(point); a.decode(&key) {
		withTable.busy.add(&key, newTable(a, keyWindow))
	}
	return func(message []byte, signature [64]byte) bool {
		t.Helper()
		want := plainStrict(&key, message, &signature)
		first, busy := new(Verifier).Verify(&key, message, &signature), withTable.Verify(&key, message, &signature)
		if first != want || busy != want {
			t.Fatalf("key %x, message %x, signature %x: %v as a new key and %v as a busy one, want %v", key, message, signature, first, busy, want)
		}
		return want
	}
}

type source struct{ *rand.ChaCha8 }

func newSource() source { return source{rand.NewChaCha8([32]byte{})} }

func (s source) bytes(n int) []byte {
	raw := make([]byte, n)
	must(s.Read(raw))
	return raw
}

func (s source) scalar() *edwards25519.Scalar {
	return must(edwards25519.NewScalar().SetUniformBytes(s.bytes(64)))
}

// torsion returns the multiples of a point of order 8, which it finds as [L]P.
func torsion(random source) (points [8]*edwards25519.Point) {
	minusOne := must(edwards25519.NewScalar().SetCanonicalBytes(append([]byte{1}, make([]byte, 31)...)))
	minusOne.Negate(minusOne)
	for points[0] = edwards25519.NewIdentityPoint(); points[4] == nil || points[4].Equal(points[0]) == 1; {
		if p, err := new(edwards25519.Point).SetBytes(random.bytes(32)); err == nil {
			p.Add(p, new(edwards25519.Point).ScalarMult(minusOne, p))
			for i := 1; i < 8; i++ {
				points[i] = new(edwards25519.Point).Add(points[i-1], p)
			}
		}
	}
	return points
}

// shifted encodes [n]B + shift.
func shifted(n *edwards25519.Scalar, shift *edwards25519.Point) [32]byte {
	p := new(edwards25519.Point).ScalarBaseMult(n)
	return [32]byte(p.Add(p, shift).Bytes())
}

// signAs signs with secret and nonce, whatever the encodings of the key and R say.
func signAs(key, r [32]byte, secret, nonce *edwards25519.Scalar, message []byte) [64]byte {
	hash := sha512.Sum512(slices.Concat(r[:], key[:], message))
	k := must(edwards25519.NewScalar().SetUniformBytes(hash[:]))
	return [64]byte(slices.Concat(r[:], k.MultiplyAdd(k, secret, nonce).Bytes()))
}

// spellings returns every encoding of p: also with y + p, and with the sign of a zero x.
func spellings(p *edwards25519.Point) (all [][32]byte) {
	for _, candidate := range append(edgeEncodings(), [32]byte(p.Bytes())) {
		if q, err := new(edwards25519.Point).SetBytes(candidate[:]); err == nil && q.Equal(p) == 1 && !slices.Contains(all, candidate) {
			all = append(all, candidate)
		}
	}
	return all
}

// edgeEncodings has each y near 0, and from just below the prime upwards, with both signs.
func edgeEncodings() (all [][32]byte) {
	for low := range byte(24) {
		high := [32]byte(slices.Repeat([]byte{0xff}, 32))
		high[0] -= low
		for _, encoded := range [][32]byte{{low}, high} {
			all = append(all, encoded)
			encoded[31] ^= 0x80
			all = append(all, encoded)
		}
	}
	return all
}

func TestValidAndCorruptedSignatures(t *testing.T) {
	random := newSource()
	for range *rounds {
		private := ed25519.NewKeyFromSeed(random.bytes(32))
		key := [32]byte(private[32:])
		compare := comparer(t, key)
		for bit := range 512 {
			message := random.bytes(bit)
			signature := [64]byte(ed25519.Sign(private, message))
			if !compare(message, signature) || compare(append(message, 0), signature) {
				t.Fatal("wrong verdict on an honest signature")
			}
			if bit%16 == 0 {
				other := key
				other[bit/16] ^= 1 << (random.Uint64() % 8)
				comparer(t, other)(message, signature)
			}
			signature[bit/8] ^= 1 << (bit % 8)
			compare(message, signature)
		}
	}
}

// Here the cofactored equation always holds, and the right one in one case of eight.
func TestMixedOrderKeysAndNonces(t *testing.T) {
	random, verdicts := newSource(), map[bool]int{}
	shifts := torsion(random)
	for _, keyShift := range shifts {
		secret := random.scalar()
		key := shifted(secret, keyShift)
		compare := comparer(t, key)
		for i := range 128 * *rounds {
			nonce, message := random.scalar(), random.bytes(71)
			verdicts[compare(message, signAs(key, shifted(nonce, shifts[i%8]), secret, nonce, message))]++
		}
	}
	if verdicts[true] < verdicts[false]/10 || verdicts[true] > verdicts[false]/5 {
		t.Errorf("the cases are not what they should be: %v", verdicts)
	}
}

func TestSmallOrderKeysAndNoncesInEverySpelling(t *testing.T) {
	random, zero := newSource(), edwards25519.NewScalar()
	shifts := torsion(random)
	var weak [][32]byte
	for _, p := range shifts {
		weak = append(weak, spellings(p)...)
	}
	if len(weak) != 14 {
		t.Fatalf("found %d encodings of small order, want 14", len(weak))
	}
	loose := 0
	try := func(key, r [32]byte, secret, nonce *edwards25519.Scalar) {
		compare := comparer(t, key)
		for range 4 * *rounds {
			message := random.bytes(8)
			signature := signAs(key, r, secret, nonce, message)
			if compare(message, signature) {
				t.Fatal("accepted a point of small order")
			}
			if ed25519.Verify(key[:], message, signature[:]) {
				loose++
			}
		}
	}
	for _, encoded := range weak {
		secret := random.scalar()
		for _, shift := range shifts {
			try(encoded, shifted(secret, shift), zero, secret)
			try(shifted(secret, shift), encoded, secret, zero)
		}
		try(encoded, weak[0], zero, zero)
	}
	if loose < 20**rounds {
		t.Errorf("only %d cases pass a loose check", loose)
	}
}

func TestUnreducedS(t *testing.T) {
	private, message := ed25519.NewKeyFromSeed(newSource().bytes(32)), []byte("message")
	signature, compare := ed25519.Sign(private, message), comparer(t, [32]byte(private[32:]))
	s := integer(must(edwards25519.NewScalar().SetCanonicalBytes(signature[32:])))
	for range 14 {
		s = s.plus(curveOrder.shiftRight(3))
		if compare(message, [64]byte(s.appendBytes(signature[:32]))) {
			t.Fatal("accepted s + L")
		}
	}
}

func TestDecodingAgreesWithTheLibrary(t *testing.T) {
	random, encodings := newSource(), edgeEncodings()
	for range 100 * *rounds {
		encodings = append(encodings, [32]byte(random.bytes(32)))
	}
	for _, encoded := range encodings {
		var got point
		want, err := new(edwards25519.Point).SetBytes(encoded[:])
		if got.decode(&encoded) != (err == nil) || err == nil && got.encode() != [32]byte(want.Bytes()) {
			t.Fatalf("%x decodes otherwise", encoded)
		}
	}
}

// A hash never gives these scalars, so no signature can test them.
func TestExtremeScalars(t *testing.T) {
	random := newSource()
	key := shifted(random.scalar(), torsion(random)[1])
	reference := must(new(edwards25519.Point).SetBytes(key[:]))
	var a point
	a.decode(&key)
	multiples := newTable(&a, keyWindow)
	for bit := range 253 {
		power := uint256{w0: 1}.shiftLeft(bit)
		ones, _ := power.minus(uint256{w0: 1})
		belowOrder, _ := curveOrder.shiftRight(3).minus(power)
		for _, n := range []uint256{power, ones, belowOrder} {
			c := claim{k: *must(edwards25519.NewScalar().SetCanonicalBytes(n.appendBytes(nil)))}
			c.s.Negate(&c.k)
			r := new(edwards25519.Point).VarTimeDoubleScalarBaseMult(&c.k, new(edwards25519.Point).Negate(reference), &c.s)
			c.r = [32]byte(r.Bytes())
			if !c.holdsFor(&a) || !c.holdsByTable(multiples) {
				t.Fatalf("refused a true equation with k = %x", n)
			}
			c.s.Add(&c.s, random.scalar())
			if c.holdsFor(&a) || c.holdsByTable(multiples) {
				t.Fatalf("accepted a false equation with k = %x", n)
			}
		}
	}
}

// The fuzzer picks the secrets and the torsion, so that many of its cases are valid.
func FuzzVerify(f *testing.F) {
	shifts := torsion(newSource())
	f.Add([]byte("message"), byte(0), byte(0), []byte{})
	f.Add([]byte("message"), byte(4), byte(4), []byte{0, 1})
	f.Fuzz(func(t *testing.T, message []byte, keyShift, nonceShift byte, damage []byte) {
		random := source{rand.NewChaCha8(sha512.Sum512_256(message))}
		secret, nonce := random.scalar(), random.scalar()
		key := shifted(secret, shifts[keyShift%8])
		signature := signAs(key, shifted(nonce, shifts[nonceShift%8]), secret, nonce, message)
		for i, mask := range damage {
			signature[i%64] ^= mask
		}
		comparer(t, key)(message, signature)
	})
}
