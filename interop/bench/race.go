package main

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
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

// race returns each runner's mean time for one text. The runners take turns at
// passes over all the texts, so that other work on the machine favours none.
func (b *bench) race(runners []runner, texts [][]byte) []time.Duration {
	// With a second core, Go would collect its garbage for free.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	lanes := make([]*lane, len(runners))
	for i, r := range runners {
		for _, text := range texts[:min(len(texts), 8)] {
			check(agree(r, runners[0], text))
		}
		lanes[i] = newLane(r, texts)
	}
	enough := time.Now().Add(b.perRow)
	for pass := 0; pass < b.runs || time.Now().Before(enough); pass++ {
		for _, l := range lanes {
			l.pass()
		}
	}
	means := make([]time.Duration, len(lanes))
	for i, l := range lanes {
		means[i] = l.mean()
	}
	return means
}

// minPassTime is long enough for a pass to pay for the garbage that it makes.
const minPassTime = 200 * time.Millisecond

// A lane times whole passes of one runner. A pass repeats texts that would not fill it.
type lane struct {
	runner
	perPass int // runs of the job
	passes  []time.Duration
}

// newLane makes a first pass, which warms the runner up.
func newLane(r runner, texts [][]byte) *lane {
	check(r.load(texts))
	once := must(r.time(len(texts)))
	return &lane{runner: r, perPass: len(texts) * int(1+minPassTime/once)}
}

func (l *lane) pass() {
	runtime.GC() // of what the runner before has left
	l.passes = append(l.passes, must(l.time(l.perPass)))
}

// mean returns the time for one text in the median pass.
func (l *lane) mean() time.Duration {
	slices.Sort(l.passes)
	return l.passes[len(l.passes)/2] / time.Duration(l.perPass)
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
