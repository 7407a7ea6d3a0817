package contracthash

import (
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
)

// Texts are hashed in groups and in turns, so each count and each length is a case.
func TestAppendSums(t *testing.T) {
	var values []canon.Value
	var want [][32]byte
	lengths := slices.Insert(rand.New(rand.NewPCG(1, 2)).Perm(600), 300, 200_000, 100_000, 3_000_000)
	for _, length := range lengths {
		filler := strings.Repeat("x", length)
		values = append(values, parseValue(t, `{"z": 1.0, "drop": 0, "a": "`+filler+`"}`))
		want = append(want, sha256.Sum256([]byte(`{"a":"`+filler+`","z":1}`)))
	}
	keep := func(name string) bool { return name != "drop" }
	first := [][32]byte{{7}}
	for start, count := 0, 0; start < len(values); start, count = start+count, count+1 {
		end := min(start+count, len(values))
		got, err := appendSums(first, values[start:end], canon.RFC8785, keep)
		if err != nil || !slices.Equal(got, slices.Concat(first, want[start:end])) {
			t.Fatalf("the sums of values %d to %d are wrong: %v", start, end, err)
		}
	}
}

func TestAppendSumsAfterAnError(t *testing.T) {
	good := parseValue(t, `[1]`)
	values := append(slices.Repeat([]canon.Value{good}, 20), parseValue(t, `[1e400]`))
	got, err := appendSums([][32]byte{{7}}, values, canon.RFC8785, nil)
	if err == nil || !strings.Contains(err.Error(), "too large") || !slices.Equal(got, [][32]byte{{7}}) {
		t.Fatalf("AppendSums = %x, %v; want dst as it was, and the number refused", got, err)
	}
	got, err = appendSums(nil, values[:1], canon.RFC8785, nil)
	if err != nil || !slices.Equal(got, [][32]byte{sha256.Sum256([]byte(`[1]`))}) {
		t.Fatalf("the next call gives %x, %v", got, err)
	}
}

func TestAppendSumsOfNothingChecksTheAlgorithm(t *testing.T) {
	if _, err := appendSums(nil, nil, "jcs", nil); err == nil {
		t.Fatal("an unknown algorithm was accepted")
	}
}

func parseValue(t *testing.T, text string) canon.Value {
	t.Helper()
	v, err := canon.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}
