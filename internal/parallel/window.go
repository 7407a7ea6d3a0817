package parallel

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Window is Map for work that waits on a network, and whose inputs differ in size. It
// runs f at once on all the inputs that fit the budget, until their outputs are taken.
// A weight past the budget counts as the budget.
func Window[In, Out any](inputs iter.Seq[In], budget int, weigh func(In) int, f func(In) Out) iter.Seq[Out] {
	type job struct {
		weight int64
		output Out
		done   sync.WaitGroup
	}
	return func(yield func(Out) bool) {
		const maxJobs = 1024
		running, stop := context.WithCancel(context.Background())
		defer stop()
		room, ordered := semaphore.NewWeighted(int64(budget)), make(chan *job, maxJobs)
		go func() {
			defer close(ordered)
			for input := range inputs {
				j := &job{weight: int64(min(weigh(input), budget))}
				if room.Acquire(running, j.weight) != nil {
					return
				}
				if j.done.Go(func() { j.output = f(input) }); !send(ordered, j, running.Done()) {
					return
				}
			}
		}()
		for j := range ordered {
			if j.done.Wait(); !yield(j.output) {
				return
			}
			room.Release(j.weight)
		}
	}
}

// Batches groups inputs until they weigh as much as the budget, or until none has come
// for the time of patience, or a trickle has taken eight times that. It gathers the next batch while one is in use.
func Batches[T any](inputs iter.Seq[T], budget int, weigh func(T) int, patience time.Duration) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		items, batches, stopped := make(chan T), make(chan []T), make(chan struct{})
		defer close(stopped)
		go func() {
			defer close(items)
			for input := range inputs {
				if !send(items, input, stopped) {
					return
				}
			}
		}()
		go func() {
			defer close(batches)
			for first := range items {
				if !send(batches, fill([]T{first}, items, budget-weigh(first), weigh, patience), stopped) {
					return
				}
			}
		}()
		for batch := range batches {
			if !yield(batch) {
				return
			}
		}
	}
}

func fill[T any](batch []T, items <-chan T, room int, weigh func(T) int, patience time.Duration) []T {
	idle, late := time.NewTimer(patience), time.After(8*patience)
	defer idle.Stop()
	for ; room > 0; idle.Reset(patience) {
		select {
		case item, more := <-items:
			if !more {
				return batch
			}
			batch, room = append(batch, item), room-weigh(item)
		case <-idle.C:
			return batch
		case <-late:
			return batch
		}
	}
	return batch
}

// Gather runs f on a few inputs at once. It returns all their outputs in order, with
// the first error.
func Gather[In, Out any](inputs []In, f func(In) ([]Out, error)) ([]Out, error) {
	if len(inputs) == 1 {
		return f(inputs[0])
	}
	outputs, errs := make([][]Out, len(inputs)), make([]error, len(inputs))
	var all sync.WaitGroup
	for i, input := range inputs {
		all.Go(func() { outputs[i], errs[i] = f(input) })
	}
	all.Wait()
	return slices.Concat(outputs...), cmp.Or(errs...)
}
