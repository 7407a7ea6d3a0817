package edverify

import fp "github.com/cloudflare/circl/math/fp25519"

type element = fp.Elt

var (
	one       = element{1}
	curveD    = constant("a3785913ca4deb75abd841414d0a700098e879777940c78c73fe6f2bee6c0352") // -121665/121666
	twoCurveD = func() (sum element) { fp.Add(&sum, &curveD, &curveD); return sum }()
	identity  = point{y: one, z: one}
)

// A point is in extended coordinates: it is (x/z, y/z), and t = xy/z. The
// formulas are those of RFC 8032 §5.1.4, which hold for all points of the curve.
type point struct{ x, y, z, t element }

// An addend is a point, prepared for being added often. Its z is kept apart, or is 1.
type addend struct{ yPlusX, yMinusX, t2d element }

// decode accepts a y that is not reduced, as crypto/ed25519 does for keys.
func (p *point) decode(encoded *[32]byte) bool {
	p.y, p.z = yOf(encoded), one
	var numerator, denominator element
	fp.Sqr(&numerator, &p.y)
	fp.Mul(&denominator, &numerator, &curveD)
	fp.Sub(&numerator, &numerator, &one)
	fp.Add(&denominator, &denominator, &one)
	if !fp.InvSqrt(&p.x, &numerator, &denominator) {
		return false
	}
	if fp.Modp(&p.x); p.x[0]&1 != encoded[31]>>7 {
		fp.Neg(&p.x, &p.x)
	}
	fp.Mul(&p.t, &p.x, &p.y)
	return true
}

func (p *point) encode() [32]byte {
	var x, y element
	inverse := invert(p.z)
	fp.Mul(&x, &p.x, &inverse)
	fp.Mul(&y, &p.y, &inverse)
	encoded := reduced(y)
	encoded[31] |= reduced(x)[0] << 7
	return encoded
}

func (p *point) isIdentity() bool {
	return reduced(p.x) == element{} && reduced(p.y) == reduced(p.z)
}

func (a *addend) set(p *point) {
	fp.Add(&a.yPlusX, &p.y, &p.x)
	fp.Sub(&a.yMinusX, &p.y, &p.x)
	fp.Mul(&a.t2d, &p.t, &twoCurveD)
}

// add adds q to p, or subtracts it. A nil qz stands for 1.
func (p *point) add(q *addend, qz *element, subtract bool) {
	var e, h, c, d element
	plus, minus, f, g := &q.yPlusX, &q.yMinusX, &c, &d
	if subtract {
		plus, minus, f, g = minus, plus, g, f
	}
	fp.Add(&d, &p.z, &p.z)
	fp.AddSub(&p.y, &p.x)
	if qz != nil {
		fp.Mul(&d, &d, qz)
	}
	fp.Mul(&c, &p.t, &q.t2d)
	fp.Mul(&e, &p.x, minus)
	fp.Mul(&h, &p.y, plus)
	fp.AddSub(&d, &c)
	fp.AddSub(&h, &e)
	fp.Mul(&p.z, f, g)
	fp.Mul(&p.x, &e, f)
	fp.Mul(&p.y, g, &h)
	fp.Mul(&p.t, &e, &h)
}

// double leaves t stale unless it is asked for: only an addition reads it.
func (p *point) double(withT bool) {
	var e, f, g, h element
	fp.Add(&e, &p.x, &p.y)
	fp.Sqr(&g, &p.x)
	fp.Sqr(&h, &p.y)
	fp.Sqr(&f, &p.z)
	fp.Sqr(&e, &e)
	fp.AddSub(&h, &g)
	fp.Add(&f, &f, &f)
	fp.Sub(&e, &e, &h)
	fp.Sub(&f, &f, &g)
	fp.Mul(&p.y, &g, &h)
	fp.Mul(&p.x, &e, &f)
	fp.Mul(&p.z, &f, &g)
	if withT {
		fp.Mul(&p.t, &e, &h)
	}
}
