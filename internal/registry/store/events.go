package store

import "context"

// An Event is a lifecycle event with the registry's receipt for it.
type Event struct {
	ID         string
	AcceptedAt int64
	Event      []byte
	Receipt    []byte
	// KeyFingerprint names the key that signed the event, if that was noted.
	KeyFingerprint string
}

const (
	selectEvents query = `SELECT event_id, accepted_at, event, receipt, key_fingerprint FROM events
		WHERE seq = $1 AND ordinal < $2 ORDER BY ordinal`
	insertEvent query = `INSERT INTO events (seq, ordinal, event_id, accepted_at, event, receipt, key_fingerprint)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`
	updateLifecycle query = `UPDATE records SET event_count = $2, retracted = $3, ` + markChanged + ` WHERE seq = $1`
)

// Events returns the events that led to a row's state, oldest first.
func (r reader) Events(ctx context.Context, row Row) ([]Event, error) {
	if row.EventCount == 0 {
		return nil, nil
	}
	var event Event
	return collect(ctx, r, selectEvents, []any{row.Seq, row.EventCount}, &event,
		&event.ID, &event.AcceptedAt, &event.Event, &event.Receipt, &event.KeyFingerprint)
}

// AppendEvent adds an event to a row that this transaction has read, and sets
// whether the record is now retracted.
func (tx *Tx) AppendEvent(ctx context.Context, row *Row, event Event, retracted bool) error {
	_, err := tx.exec(ctx, insertEvent, row.Seq, row.EventCount, event.ID, event.AcceptedAt, event.Event, event.Receipt, event.KeyFingerprint)
	if err != nil {
		return err
	}
	row.EventCount, row.Retracted = row.EventCount+1, retracted
	_, err = tx.exec(ctx, updateLifecycle, row.Seq, row.EventCount, row.Retracted)
	return err
}
