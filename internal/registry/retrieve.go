package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A hidden record and a missing one get the same error.
var (
	errNoRecord  = acdp.Errorf(acdp.NotFound, "no such record")
	errNoLineage = acdp.Errorf(acdp.NotFound, "no such lineage")
	errNoHead    = acdp.Errorf(acdp.NotFound, "the lineage has no current version")
)

// Get returns a record with its state.
func (r *Registry) Get(ctx context.Context, reader string, id acdp.ID) (*Envelope, error) {
	if err := r.checkReader(reader); err != nil {
		return nil, err
	}
	stored, err := r.loadFor(ctx, reader, id)
	if err != nil {
		return nil, err
	}
	return r.envelope(ctx, stored, r.now())
}

// versionsPerRead bounds the memory that a long lineage takes.
const versionsPerRead = 4

// EachVersion visits the versions of a lineage that the reader may see, oldest
// first, each in the state that it had when the call began. It leaves out
// those that are withheld, and says so if that leaves none.
func (r *Registry) EachVersion(ctx context.Context, reader string, lineage acdp.LineageID, visit func(*Envelope) error) error {
	if err := r.checkReader(reader); err != nil {
		return err
	}
	now := r.now()
	rows, err := r.store.All(ctx, r.secrets.terms.ofLineage(lineage))
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return errNoLineage
	}
	slices.Reverse(rows)
	var withheld error
	visited := false
	for chunk := range slices.Chunk(rows, versionsPerRead) {
		records, err := r.loadRows(ctx, chunk, math.MaxInt)
		if err != nil {
			return err
		}
		for _, stored := range slices.Backward(records) {
			if !r.mayRead(reader, &stored) {
				continue
			}
			envelope, err := r.envelope(ctx, &stored, now)
			if errors.Is(err, acdp.ErrWithheld) {
				withheld = err
				continue
			}
			if err == nil {
				visited, err = true, visit(envelope)
			}
			if err != nil {
				return err
			}
		}
	}
	if visited {
		return nil
	}
	return withheld
}

// Current returns the head of a lineage, with a signed statement that it is.
func (r *Registry) Current(ctx context.Context, reader string, lineage acdp.LineageID) (*Envelope, error) {
	if err := r.checkReader(reader); err != nil {
		return nil, err
	}
	now := r.now()
	// Every version but the newest is superseded, so no other can be the head.
	newest, err := r.store.Find(ctx, store.Query{
		Terms: []store.Term{r.secrets.terms.ofLineage(lineage)}, Below: store.Newest, Limit: 1, Budget: 1,
	})
	if err != nil {
		return nil, err
	}
	records, err := r.loadRows(ctx, newest.Rows, math.MaxInt)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 || records[0].Retracted || records[0].Superseded || !r.mayRead(reader, &records[0]) {
		return nil, errNoHead
	}
	head, err := parseStored(records[0].Body)
	if err != nil {
		return nil, err
	}
	envelope, err := r.envelope(ctx, &records[0], now)
	if err != nil {
		return nil, err
	}
	if err := r.checkNotStolen(ctx, r.store); err != nil {
		return nil, err
	}
	envelope.HeadReceipt, err = r.issuer.HeadReceipt(lineage, head.ID(), head.Version(), envelope.Status, now)
	return envelope, err
}

// load returns a record whoever asks, or errNoRecord.
func (r *Registry) load(ctx context.Context, id acdp.ID) (*store.Record, error) {
	if id.Authority() != r.authority {
		return nil, errNoRecord
	}
	stored, err := r.store.ByID(ctx, storeID(id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, errNoRecord
	}
	return stored, err
}

func (r *Registry) loadFor(ctx context.Context, reader string, id acdp.ID) (*store.Record, error) {
	stored, err := r.load(ctx, id)
	if err == nil && !r.mayRead(reader, stored) {
		return nil, errNoRecord
	}
	return stored, err
}

// loadRows returns the records of rows, newest first and in the state that the
// rows give, up to about maxBytes of them.
func (r *Registry) loadRows(ctx context.Context, rows []store.Row, maxBytes int) ([]store.Record, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	seqs, states := make([]int64, len(rows)), make(map[int64]store.Row, len(rows))
	for i, row := range rows {
		seqs[i], states[row.Seq] = row.Seq, row
	}
	records, err := r.store.BySeqs(ctx, seqs, maxBytes)
	if err == nil && len(records) == 0 {
		err = damaged("record %d has no body", seqs[0])
	}
	for i := range records {
		records[i].Row = states[records[i].Seq]
	}
	return records, err
}

// loadSeq returns the documents of a record, without its state.
func (r *Registry) loadSeq(ctx context.Context, seq int64) (*store.Record, error) {
	records, err := r.loadRows(ctx, []store.Row{{Seq: seq}}, math.MaxInt)
	if err != nil {
		return nil, err
	}
	return &records[0], nil
}

func (r *Registry) loadBody(ctx context.Context, seq int64) (*acdp.Unverified, error) {
	stored, err := r.loadSeq(ctx, seq)
	if err != nil {
		return nil, err
	}
	return parseStored(stored.Body)
}

// storeID returns the UUID of a well-formed ctx_id, and zeros for any other.
func storeID(id acdp.ID) []byte {
	parsed, _ := uuid.Parse(string(id[strings.LastIndexByte(string(id), '/')+1:]))
	return parsed[:]
}

// parseStored reads a body that was verified when it was stored.
func parseStored(body []byte) (*acdp.Unverified, error) {
	parsed, err := acdp.Parse(body)
	if err != nil {
		return nil, damaged("a body: %v", err)
	}
	return parsed, nil
}

// damaged reports a fault in the store. It wraps no cause, because a protocol
// error inside it would blame the caller.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func statusOf(row *store.Row, now time.Time) acdp.Status {
	return acdp.Lifecycle{
		Retracted: row.Retracted, Superseded: row.Superseded, Expires: row.ExpiresAt.Valid, ExpiresAt: time.UnixMicro(row.ExpiresAt.Int64),
	}.Status(now)
}
