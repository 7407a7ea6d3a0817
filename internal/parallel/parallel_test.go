package parallel_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kedge-acdp/kedge/internal/parallel"
)

// synctest fails the test if a goroutine outlives it.
func TestMapKeepsOrderAndStopsWithItsConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endless := func(yield func(int) bool) {
			for n := 0; yield(n); n++ {
				if n > 1100 {
					t.Error("read far ahead of the consumer")
					return
				}
			}
		}
		want := 0
		for got := range parallel.Map(endless, 4, func(n int) int {
			time.Sleep(time.Duration(7-n%7) * time.Millisecond)
			return n * n
		}) {
			if got != want*want {
				t.Fatalf("output %d is %d", want, got)
			}
			if want++; want == 1000 {
				break
			}
		}
		time.Sleep(time.Second)
	})
}
