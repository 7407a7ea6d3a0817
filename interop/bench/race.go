package main

import (
	"bytes"
	"fmt"
	"runtime"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/interop/peers"
)

// A job is one whole operation: JSON text in, its result out.
type job func(text []byte) ([]byte, error)

// A runner is one implementation of a job.
type runner interface {
	run(text []byte) ([]byte, error)
	load(texts [][]byte) error
	// time runs the job on the next of the loaded texts.
	time(times int) (time.Duration, error)
}

type inProcess struct {
	job   job
	texts [][]byte
	runs  int
}

func (r *inProcess) run(text []byte) ([]byte, error) { return r.job(text) }

func (r *inProcess) load(texts [][]byte) error {
	r.texts, r.runs = texts, 0
	return nil
}

func (r *inProcess) time(times int) (time.Duration, error) {
	start := time.Now()
	for end := r.runs + times; r.runs < end; r.runs++ {
		if _, err := r.job(r.texts[r.runs%len(r.texts)]); err != nil {
			return 0, err
		}
	}
	return time.Since(start), nil
}

// An inPeer runner keeps its own clock, so that the pipe to it is not timed.
type inPeer struct {
	*peers.Peer
	job string
}

func (r inPeer) run(text []byte) ([]byte, error) { return r.Run(r.job, text) }

func (r inPeer) load(texts [][]byte) error {
	strings := make([]string, len(texts))
	for i, text := range texts {
		strings[i] = string(text)
	}
	return r.Ask("load", peers.Args{"texts": strings}, nil)
}

func (r inPeer) time(times int) (elapsed time.Duration, err error) {
	err = r.Ask("time", peers.Args{"job": r.job, "times": times}, &elapsed)
	return elapsed, err
}

// race returns each runner's time for one text. The runners take turns, and each
// counts with its best round, so that other work on the machine favours none.
func (b *bench) race(runners []runner, texts [][]byte) ([]time.Duration, error) {
	// With a second core, Go would collect its garbage for free.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	best, times := make([]time.Duration, len(runners)), make([]int, len(runners))
	for i, r := range runners {
		var err error
		if times[i], err = b.prepare(r, runners[0], texts); err != nil {
			return nil, err
		}
	}
	runtime.GC()
	const leastRounds = 3
	enough := time.Now().Add(2 * b.round * time.Duration(b.rounds*len(runners)))
	for round := 0; round < b.rounds && (round < leastRounds || time.Now().Before(enough)); round++ {
		for i, r := range runners {
			elapsed, err := r.time(times[i])
			if err != nil {
				return nil, err
			}
			if each := elapsed / time.Duration(times[i]); round == 0 || each < best[i] {
				best[i] = each
			}
		}
	}
	return best, nil
}

// prepare checks that a runner agrees with Kedge, warms it up, and returns how many
// runs fill a round.
func (b *bench) prepare(r, kedge runner, texts [][]byte) (times int, err error) {
	for _, text := range texts[:min(len(texts), 8)] {
		if err := agree(r, kedge, text); err != nil {
			return 0, err
		}
	}
	if err := r.load(texts); err != nil {
		return 0, err
	}
	for times = 1; ; times *= 2 {
		if elapsed, err := r.time(times); err != nil || elapsed >= b.round {
			return max(1, int(time.Duration(times)*b.round/max(elapsed, 1))), err
		}
	}
}

func agree(r, kedge runner, text []byte) error {
	want, err := kedge.run(text)
	if err != nil {
		return err
	}
	want = bytes.Clone(want)
	got, err := r.run(text)
	if err != nil {
		return err
	}
	// A signed request may have its members in any order.
	if peer, ok := r.(inPeer); ok && peer.job == "sign" {
		got, _ = canon.Canonicalize(got, canon.RFC8785)
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("a peer's result is not Kedge's:\n%.300s\n%.300s", got, want)
	}
	return nil
}
