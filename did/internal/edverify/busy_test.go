package edverify

import (
	"crypto/ed25519"
	"sync"
	"testing"
)

func TestOnlyValidSignaturesEarnATable(t *testing.T) {
	var verifier Verifier
	private := ed25519.NewKeyFromSeed(make([]byte, 32))
	key, signature := (*[32]byte)(private[32:]), (*[64]byte)(ed25519.Sign(private, []byte("signed")))
	for _, message := range []string{"forged", "signed"} {
		valid := message == "signed"
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				for range usesToEarn {
					if verifier.Verify(key, []byte(message), signature) != valid {
						t.Errorf("wrong verdict on the %s message", message)
					}
				}
			})
		}
		callers.Wait()
		if hasTable := verifier.busy.find(key) != nil; hasTable != valid {
			t.Errorf("after %s messages, has a table: %v", message, hasTable)
		}
	}
}

// simulate feeds valid signatures of the keys that signer picks, without any arithmetic.
func simulate(t *testing.T, busy *busyKeys, signatures int, signer func(i int) int) (built, hits int) {
	for i := range signatures {
		n := signer(i)
		key := &[32]byte{byte(n), byte(n >> 8), byte(n >> 16)}
		if found := busy.find(key); found != nil {
			found.noteUse()
			hits++
		} else if busy.earnsTable(key) {
			busy.add(key, nil)
			built++
		}
		if len(busy.current()) > maxTables || len(busy.uses) > roundLength {
			t.Fatalf("holds %d tables and %d counters", len(busy.current()), len(busy.uses))
		}
	}
	return built, hits
}

func TestTablesDoNotThrash(t *testing.T) {
	const signatures = 20 * roundLength
	for name, test := range map[string]struct {
		signer              func(i int) int
		mostBuilt, leastHit int
	}{
		"10,000 in turn":        {func(i int) int { return i % 10_000 }, 0, 0},
		"never the same":        {func(i int) int { return i }, 0, 0},
		"one among 10,000":      {func(i int) int { return i % 2 * (i % 20_000) }, 1, signatures/2 - usesToEarn},
		"twice too many":        {func(i int) int { return i % (2 * maxTables) }, maxTables, signatures * 49 / 100},
		"each just long enough": {func(i int) int { return i / usesToEarn }, 11 * maxTables, 0},
	} {
		if built, hits := simulate(t, new(busyKeys), signatures, test.signer); built > test.mostBuilt || hits < test.leastHit {
			t.Errorf("%s: built %d tables for %d hits", name, built, hits)
		}
	}
}

func TestIdleKeysMakeRoom(t *testing.T) {
	var busy busyKeys
	simulate(t, &busy, roundLength, func(i int) int { return i % maxTables })
	if built, _ := simulate(t, &busy, 3*roundLength, func(int) int { return maxTables }); built != 1 || len(busy.current()) != 1 {
		t.Errorf("built %d tables for the new key, and holds %d", built, len(busy.current()))
	}
}
