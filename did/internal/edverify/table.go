package edverify

import (
	"runtime"
	"sync"

	"filippo.io/edwards25519"
	fp "github.com/cloudflare/circl/math/fp25519"
)

// A wider window means fewer additions and a larger table.
const (
	keyWindow  = 6 // 129 KiB
	baseWindow = 8 // 384 KiB

	signedScalarBits = 254 // a reduced scalar, and the carry of its signed digits
	maxRows          = signedScalarBits/keyWindow + 1
)

var baseTable = sync.OnceValue(func() *table {
	var base point
	base.decode((*[32]byte)(edwards25519.NewGeneratorPoint().Bytes()))
	return newTable(&base, baseWindow)
})

// A table holds the multiples of one point P. With the radix 2^window, row i
// holds [j * radix^i]P for j from 1 to radix/2.
type table struct {
	window  int
	entries []addend
}

func newTable(p *point, window int) *table {
	rows, columns := (signedScalarBits+window-1)/window, 1<<(window-1)
	entries, zs := make([]addend, rows*columns), make([]element, rows*columns)
	multiple := *p
	for first := 0; first < len(entries); first += columns {
		for i := first; i < first+columns; i++ {
			if i > first {
				multiple.add(&entries[first], &zs[first], false)
			}
			entries[i].set(&multiple)
			zs[i] = multiple.z
		}
		multiple.double(true)
	}
	divideAll(entries, zs)
	return &table{window, entries}
}

// divideAll divides each entry by its z, with one inversion for all of them.
func divideAll(entries []addend, zs []element) {
	productBefore := make([]element, len(zs))
	product := one
	for i := range zs {
		productBefore[i] = product
		fp.Mul(&product, &product, &zs[i])
	}
	var factor element
	inverse := invert(product)
	for i := len(zs) - 1; i >= 0; i-- {
		fp.Mul(&factor, &inverse, &productBefore[i])
		fp.Mul(&inverse, &inverse, &zs[i])
		entry := &entries[i]
		fp.Mul(&entry.yPlusX, &entry.yPlusX, &factor)
		fp.Mul(&entry.yMinusX, &entry.yMinusX, &factor)
		fp.Mul(&entry.t2d, &entry.t2d, &factor)
	}
}

// addMultiple adds [n]P to sum, or subtracts it. n is a reduced scalar.
func (t *table) addMultiple(sum *point, n uint256, subtract bool) {
	var picked [maxRows]*addend
	var negative [maxRows]bool
	radix, carry, count := 1<<t.window, 0, 0
	for first := 0; first < len(t.entries); first += radix / 2 {
		digit := int(n.w0&uint64(radix-1)) + carry
		n, carry = n.shiftRight(t.window), (digit+radix/2)>>t.window
		if digit -= carry * radix; digit != 0 {
			picked[count], negative[count] = &t.entries[first+max(digit, -digit)-1], digit < 0
			count++
		}
	}
	prefetch(picked[:count])
	for i := range count {
		sum.add(picked[i], nil, subtract != negative[i])
	}
}

// prefetch reads both ends of each entry, so that their cache misses overlap.
func prefetch(entries []*addend) {
	var read byte
	for _, entry := range entries {
		read |= entry.yPlusX[0] | entry.t2d[fp.Size-1]
	}
	runtime.KeepAlive(read)
}
