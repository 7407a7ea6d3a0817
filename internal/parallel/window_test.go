package parallel

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func itself(n int) int { return n }

func TestWindowKeepsOrderAndBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inWork, most atomic.Int64
		weights := []int{4, 3, 2, 1, 50, 5, 5, 1}
		got := slices.Collect(Window(slices.Values(weights), 10, itself, func(weight int) int {
			if now := inWork.Add(int64(min(weight, 10))); now >= 10 {
				most.Store(max(now, most.Load()))
			}
			time.Sleep(time.Duration(weight) * time.Second)
			inWork.Add(-int64(min(weight, 10)))
			return weight
		}))
		if !slices.Equal(got, weights) || most.Load() != 10 {
			t.Errorf("got %v, with at most %d in work", got, most.Load())
		}
	})
}

func TestBatchesEndWhenFullIdleOrLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// 20 at once, 2 more, a pause, and then a trickle.
		pauses := slices.Concat(make([]time.Duration, 22), []time.Duration{time.Minute}, slices.Repeat([]time.Duration{900 * time.Millisecond}, 10))
		inputs := func(yield func(int) bool) {
			for _, pause := range pauses {
				time.Sleep(pause)
				yield(1)
			}
		}
		var sizes []int
		for batch := range Batches(inputs, 20, itself, time.Second) {
			sizes = append(sizes, len(batch))
		}
		if !slices.Equal(sizes, []int{20, 2, 9, 2}) {
			t.Errorf("the batches have the sizes %v", sizes)
		}
	})
}
