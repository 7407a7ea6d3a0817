package registry

import (
	"context"
	"runtime"
	"sync"
)

// Every publish looks its idempotency key up, and beside steady commits each query starts
// with a cold cache. So the publishes that arrive together share one query.

// A keyRound is one query for the keys that have gathered.
type keyRound struct {
	keys [][]byte
	ask  sync.Once
	used map[string]int64
	err  error
}

type keyRounds struct {
	mu   sync.Mutex
	open *keyRound // takes more keys, or is nil
}

func (k *keyRounds) join(key []byte) *keyRound {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.open == nil {
		k.open = new(keyRound)
	}
	k.open.keys = append(k.open.keys, key)
	return k.open
}

func (k *keyRounds) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.open = nil
}

// findKey returns the record that holds an idempotency key, as of a moment within the call.
func (r *Registry) findKey(ctx context.Context, key []byte) (seq int64, isUsed bool, err error) {
	round := r.keyRounds.join(key)
	round.ask.Do(func() {
		runtime.Gosched() // the requests that are ready to run join meanwhile
		r.keyRounds.close()
		// The others still want the answer if this one's client has gone.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
		defer cancel()
		round.used, round.err = r.store.ByIdempotency(ctx, round.keys, r.idempotencyHorizon())
	})
	seq, isUsed = round.used[string(key)]
	return seq, isUsed, round.err
}
