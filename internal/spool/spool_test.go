package spool_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/internal/spool"
)

// There are enough keys for some to share a bucket, and enough bytes to reach the file.
func TestASpoolEqualsAMap(t *testing.T) {
	s, err := spool.New()
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	const keys = 8000
	random, want := rand.New(rand.NewPCG(1, 2)), map[int][]string{}
	for i := range 2 * keys {
		key, value := random.IntN(keys), strings.Repeat(fmt.Sprint(i), random.IntN(100))
		s.Add(fmt.Sprint(key), []byte(value))
		want[key] = slices.Insert(want[key], 0, value)
	}
	for key := range keys {
		var got []string
		for value, err := range s.Values(fmt.Sprint(key)) {
			if got = append(got, string(value)); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want[key]) {
			t.Fatalf("%d has %q, want %q", key, got, want[key])
		}
	}
}
