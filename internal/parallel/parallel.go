// Package parallel spreads a stream of work over goroutines and keeps its order.
package parallel

import (
	"iter"
	"sync"
)

// Map yields f of each input, in the order of the inputs. It runs f on the given
// number of workers, and reads a bounded way ahead of its consumer.
//
// The inputs are read on another goroutine. If the consumer stops early, that
// goroutine ends at its next input.
func Map[In, Out any](inputs iter.Seq[In], workers int, f func(In) Out) iter.Seq[Out] {
	type job struct {
		input  In
		output Out
		done   sync.WaitGroup
	}
	return func(yield func(Out) bool) {
		const lookahead = 8
		ordered, pending := make(chan *job, lookahead*workers), make(chan *job, lookahead*workers)
		stopped := make(chan struct{})
		defer close(stopped)

		go func() {
			defer close(ordered)
			defer close(pending)
			for input := range inputs {
				j := &job{input: input}
				j.done.Add(1)
				if !send(pending, j, stopped) || !send(ordered, j, stopped) {
					return
				}
			}
		}()
		for range workers {
			go func() {
				for j := range pending {
					select {
					case <-stopped:
						return
					default:
						j.output = f(j.input)
						j.done.Done()
					}
				}
			}()
		}
		for j := range ordered {
			if j.done.Wait(); !yield(j.output) {
				return
			}
		}
	}
}

func send[T any](to chan<- T, value T, stopped <-chan struct{}) bool {
	select {
	case to <- value:
		return true
	case <-stopped:
		return false
	}
}
