package registry

import (
	"context"
	"errors"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/feed"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const commitTimeout = 25 * time.Second

var (
	// ErrBusy refuses work that the registry has no room for just now.
	ErrBusy   = &acdp.Error{Code: acdp.RateLimited, Message: "the registry is busy", RetryAfter: time.Second}
	errSealed = acdp.Errorf(acdp.NotAuthorized, "the registry is sealed and takes no more writes")
	errClosed = errors.New("the registry is closed")
)

// A write is one request's share of a commit.
type write struct {
	// idempotency, unless nil, is looked up for the batch before apply runs.
	idempotency []byte
	// record, unless nil, has its bars looked up likewise.
	record *acdp.Record
	// apply runs under the log's lock. An *acdp.Error refuses this write alone, and
	// must come before any change. Any other error fails the batch.
	apply func(ctx context.Context, b *batch) error

	abandoned func() error
	done      chan error
}

// A batch is a commit in the making.
type batch struct {
	tx      *store.Tx
	records []*store.NewRecord
	changes []store.Change
	// used maps idempotency keys to the records that hold them, in the store or in records.
	used map[string]int64
	bars bars
}

func (b *batch) add(row *derivedRow) {
	seq := b.tx.Head.TreeSize + int64(len(b.records))
	if row.Idempotency != nil {
		b.used[string(row.Idempotency)] = seq
	}
	b.records, b.changes = append(b.records, row.NewRecord), append(b.changes, feed.OfRecord(row.body, seq)...)
}

// The sequencer commits the writes that gathered during the last commit in one
// transaction, so that they share its lock and its fsync. It remembers nothing
// between commits: another node's write, or a commit of unknown outcome, leaves
// it nothing to repair.
type sequencer struct {
	registry  *Registry
	onCommit  func(Commit) // may be nil
	batchSize int
	queue     chan *write
	quit      context.CancelFunc
	stopped   chan struct{}
}

func startSequencer(r *Registry, batchSize, queueSize int, onCommit func(Commit)) *sequencer {
	running, quit := context.WithCancel(context.Background())
	s := &sequencer{r, onCommit, batchSize, make(chan *write, queueSize), quit, make(chan struct{})}
	go s.run(running)
	return s
}

func (s *sequencer) stop() {
	s.quit()
	<-s.stopped
}

// submit returns nil once the write is durable. It waits even if the client has
// gone, so that the server's bound on requests in memory covers the queue.
func (s *sequencer) submit(ctx context.Context, w *write) error {
	w.abandoned, w.done = ctx.Err, make(chan error, 1)
	select {
	case s.queue <- w:
	default:
		return ErrBusy
	}
	select {
	case err := <-w.done:
		return err
	case <-s.stopped:
		if len(w.done) > 0 {
			return <-w.done
		}
		return errClosed
	}
}

func (s *sequencer) run(running context.Context) {
	defer close(s.stopped)
	for running.Err() == nil {
		select {
		case <-running.Done():
		case first := <-s.queue:
			writes := []*write{first}
			for len(writes) < s.batchSize && len(s.queue) > 0 {
				writes = append(writes, <-s.queue)
			}
			s.commit(writes)
		}
	}
}

func (s *sequencer) commit(writes []*write) {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	refusals := make([]error, len(writes))
	guard, start := &s.registry.guard, time.Now()
	size := guard.seen.Load()
	err := s.registry.store.Update(ctx, func(tx *store.Tx) error {
		if err := guard.check(tx.Head, size); err != nil {
			return err
		}
		b, err := s.begin(ctx, tx, writes)
		if err != nil {
			return err
		}
		for i, w := range writes {
			if refusals[i] = w.abandoned(); refusals[i] != nil {
				continue
			}
			if refusals[i] = w.apply(ctx, b); refusals[i] != nil && acdp.CodeOf(refusals[i]) == "" {
				return refusals[i]
			}
		}
		size = tx.Head.TreeSize + int64(len(b.records))
		if err := tx.AppendChanges(ctx, b.changes); err != nil {
			return err
		}
		return tx.Append(ctx, b.records)
	})
	if err == nil {
		guard.saw(size)
	}
	if s.onCommit != nil {
		s.onCommit(Commit{len(writes), time.Since(start), err != nil && acdp.CodeOf(err) == ""})
	}
	for i, w := range writes {
		if err != nil {
			// A refusal may rest on a write of this batch, which may be lost.
			refusals[i] = err
		}
		w.done <- refusals[i]
	}
}

func (s *sequencer) begin(ctx context.Context, tx *store.Tx, writes []*write) (*batch, error) {
	if err := s.registry.checkWritable(tx.Head); err != nil {
		return nil, err
	}
	var keys [][]byte
	for _, w := range writes {
		if w.idempotency != nil {
			keys = append(keys, w.idempotency)
		}
	}
	used, err := tx.ByIdempotency(ctx, keys, s.registry.idempotencyHorizon())
	if err != nil {
		return nil, err
	}
	bars, err := loadBars(ctx, tx, writes)
	return &batch{tx: tx, used: used, bars: bars}, err
}

func (r *Registry) checkWritable(head store.Head) error {
	if head.Sealed {
		return errSealed
	}
	return r.checkOwnKey(head)
}
