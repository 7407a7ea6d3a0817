package store

import (
	"context"
	"database/sql"
	"os"
	"time"
)

const (
	walLimit    = 80 << 20 // a little above the size at which SQLite checkpoints by itself
	walPatience = "busy_timeout(250)"
	walRetry    = 2 * time.Second
)

// SQLite starts its write-ahead log afresh only at a moment when nobody reads from
// it, which under steady reads never comes. A wal makes that moment. Only the
// holder of the one connection for writes uses it.
type wal struct {
	path    string
	nextTry time.Time
}

// committed holds writes up until the readers of an overgrown log have finished. A
// backup reads for longer than that is worth, so it gives up soon, and tries later.
func (w *wal) committed(ctx context.Context, conn *sql.Conn) {
	if info, err := os.Stat(w.path); err != nil || info.Size() <= walLimit || time.Now().Before(w.nextTry) {
		return
	}
	// The commit stands whatever happens here.
	ctx = context.WithoutCancel(ctx)
	_, _ = conn.ExecContext(ctx, "PRAGMA "+walPatience)
	isBusy := true
	_ = conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(RESTART)").Scan(&isBusy, new(int), new(int))
	_, _ = conn.ExecContext(ctx, "PRAGMA "+busyTimeout)
	if isBusy {
		w.nextTry = time.Now().Add(walRetry)
	}
}
