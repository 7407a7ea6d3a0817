package canon_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

func TestRFC8785Pairs(t *testing.T) {
	for _, name := range []string{"arrays", "french", "structures", "unicode", "values", "weird"} {
		got, err := canon.Canonicalize(vectors.Read(t, "jcs", "input", name+".json"), canon.RFC8785)
		if want := vectors.Read(t, "jcs", "output", name+".json"); !bytes.Equal(got, want) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
}

var numberLines = flag.Int("numbers", 1_000_000, "lines of the number test: 10000, 1000000 or 100000000")

// TestNumberChecksum reproduces the number test of the RFC 8785 reference project.
// Each double enters as text, so the test covers reading as well as writing.
func TestNumberChecksum(t *testing.T) {
	want := map[int]string{
		10_000:      "b9f7a8e75ef22a835685a52ccba7f7d6bdc99e34b010992cbc5864cd12be6892",
		1_000_000:   "49415fee2c56c77864931bd3624faad425c3c577d6d74e89a83bc725506dad16",
		100_000_000: "0f7dda6b0837dde083c5d6b896f7d62340c8a2415b0c7121d83145e08a755272",
	}[*numberLines]
	hash, lines := sha256.New(), 0
	var input, line []byte
	for pattern := range numberPatterns(t) {
		var err error
		input = strconv.AppendFloat(input[:0], math.Float64frombits(pattern), 'g', 17, 64)
		line = append(strconv.AppendUint(line[:0], pattern, 16), ',')
		if line, err = canon.AppendCanonical(line, input, canon.RFC8785); err != nil {
			t.Fatalf("%s: %v", input, err)
		}
		hash.Write(append(line, '\n'))
		if lines++; lines == *numberLines {
			break
		}
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != want {
		t.Errorf("checksum of %d lines = %s, want %s", lines, got, want)
	}
}

func numberPatterns(t *testing.T) iter.Seq[uint64] {
	var pending []uint64
	for field := range strings.FieldsSeq(string(vectors.Read(t, "jcs", "es6-static-values.txt"))) {
		pattern, err := strconv.ParseUint(field, 16, 64)
		if err != nil {
			t.Fatal(err)
		}
		pending = append(pending, pattern)
	}
	for i := range uint64(2000) {
		pending = append(pending, 0x0010000000000000+i)
	}
	return func(yield func(uint64) bool) {
		for block := [sha256.Size]byte{}; ; pending = pending[:0] {
			block = sha256.Sum256(block[:])
			for i := 0; i < len(block); i += 8 {
				pattern := binary.LittleEndian.Uint64(block[i:])
				if size := math.Abs(math.Float64frombits(pattern)); size > 0 && size <= math.MaxFloat64 {
					pending = append(pending, pattern)
				}
			}
			for _, pattern := range pending {
				if !yield(pattern) {
					return
				}
			}
		}
	}
}
