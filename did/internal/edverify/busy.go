package edverify

import (
	"maps"
	"sync"
	"sync/atomic"
)

// Tables change hands only at the end of a round, so no pattern of keys makes
// building them more than a small part of a round's work.
const (
	maxTables   = 128     // 16 MiB
	roundLength = 1 << 14 // valid signatures that were checked without a table
	usesToEarn  = 16      // in one round; about what a table costs to build
	usesToKeep  = 4
)

type (
	// busyKeys decides which keys have a table. Only valid signatures count, so
	// forgeries can neither fill it nor hold a place in it.
	busyKeys struct {
		tables atomic.Pointer[tableSet] // replaced under mu, never changed

		mu      sync.Mutex
		uses    map[[32]byte]int // in this round, of keys without a table
		elapsed int
	}

	tableSet map[[32]byte]*busyKey

	busyKey struct {
		table *table
		uses  atomic.Int32
	}
)

func (b *busyKeys) current() tableSet {
	if tables := b.tables.Load(); tables != nil {
		return *tables
	}
	return nil
}

func (b *busyKeys) find(key *[32]byte) *busyKey { return b.current()[*key] }

// noteUse stops writing early, so that cores do not fight over the counter.
func (k *busyKey) noteUse() {
	if k.uses.Load() < usesToKeep {
		k.uses.Add(1)
	}
}

// earnsTable counts a valid signature, and tells one caller to build the key's table.
func (b *busyKeys) earnsTable(key *[32]byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.uses == nil || b.elapsed == roundLength {
		b.startRound()
	}
	b.elapsed++
	b.uses[*key]++
	return b.uses[*key] == usesToEarn && len(b.current()) < maxTables
}

func (b *busyKeys) startRound() {
	kept := tableSet{}
	for key, busy := range b.current() {
		if busy.uses.Swap(0) >= usesToKeep {
			kept[key] = busy
		}
	}
	b.tables.Store(&kept)
	b.uses, b.elapsed = map[[32]byte]int{}, 0
}

func (b *busyKeys) add(key *[32]byte, multiples *table) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.current()) >= maxTables {
		return
	}
	busy := &busyKey{table: multiples}
	busy.uses.Store(usesToKeep) // the round may be about to end
	tables := tableSet{*key: busy}
	maps.Copy(tables, b.current())
	b.tables.Store(&tables)
}
