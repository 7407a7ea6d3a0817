package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/singleflight"
)

// PostgreSQL commits on the primary first, and then waits for its synchronous
// standbys. If that wait is cancelled, its session is ended or the primary restarts,
// the commit becomes visible although a failover would lose it.
//
// So each commit counts itself as made, and as confirmed once its wait has ended
// well. A read is given out only when all commits that it may have seen are
// confirmed. Standbys receive commits in order, so each confirms all before it.
const (
	countMade query = `UPDATE commit_counts SET count = count + 1 WHERE name = 'made' RETURNING count`
	// If this one is lost, the next reader makes up for it.
	countConfirmed = `SET LOCAL synchronous_commit = off;
		UPDATE commit_counts SET count = greatest(count, %d) WHERE name = 'confirmed'`
	selectCounts = `SELECT (SELECT count FROM commit_counts WHERE name = 'made'),
		(SELECT count FROM commit_counts WHERE name = 'confirmed'), current_setting('synchronous_standby_names') <> ''`
)

var errUnconfirmed = errors.New("PostgreSQL has not confirmed that its synchronous standby has the last commit")

func (postgres) commit(ctx context.Context, tx *Tx) error {
	var number int64
	if err := tx.one(ctx, countMade, nil, &number); err != nil {
		return err
	}
	err := tx.conn.Raw(func(conn any) error { return commitAndChain(ctx, conn.(*stdlib.Conn).Conn().PgConn()) })
	if err != nil {
		return err
	}
	// The commit stands whatever happens here.
	if _, err := tx.tx.ExecContext(ctx, fmt.Sprintf(countConfirmed, number)); err == nil {
		_ = tx.tx.Commit()
	}
	return nil
}

// commitAndChain commits, and begins the next transaction. It differs from the
// driver's commit in two ways. A cancelled wait, which PostgreSQL reports as a
// success with a warning, is a failure. And when ctx ends it hangs up without
// cancelling: the commit then waits on, unseen, and reads carry on meanwhile.
func commitAndChain(ctx context.Context, conn *pgconn.PgConn) (failure error) {
	conn.Frontend().Send(&pgproto3.Query{String: "COMMIT AND CHAIN"})
	if err := conn.Frontend().Flush(); err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	for {
		message, err := conn.ReceiveMessage(ctx)
		if err != nil {
			_ = conn.Close(ctx)
			return fmt.Errorf("a commit got no answer; if PostgreSQL has a synchronous standby, it may be down: %w", err)
		}
		switch message := message.(type) {
		case *pgproto3.NoticeResponse:
			if message.SeverityUnlocalized == "WARNING" {
				failure = fmt.Errorf("%w: %s", errUnconfirmed, message.Message)
			}
		case *pgproto3.ErrorResponse:
			failure = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CommandComplete:
			if string(message.CommandTag) != "COMMIT" {
				failure = errors.New("PostgreSQL rolled the transaction back")
			}
		case *pgproto3.ReadyForQuery:
			return failure
		}
	}
}

const (
	// writerPatience is how long a commit's own node gets to confirm it.
	writerPatience  = 100 * time.Millisecond
	standbyPatience = 5 * time.Second
	// verdictLife is how long it is assumed that there is still no synchronous
	// standby, or that it is still down.
	verdictLife = time.Second
)

// A replicationGate holds reads back until what they saw is confirmed. Those that
// wait together share one look at the counts.
type replicationGate struct {
	// db is the gate's own, since reads keep their connections while they wait.
	db *sql.DB
	// commitNothing confirms the commits before it, by succeeding.
	commitNothing func(context.Context) error

	looks singleflight.Group
	last  atomic.Pointer[verdict]
}

// A verdict holds for the reads that were made before a time.
type verdict struct {
	before time.Time
	err    error
}

// await returns nil once every commit that was visible at the call is durable.
func (g *replicationGate) await(ctx context.Context) error {
	for readAt := time.Now(); ; {
		if last := g.last.Load(); last != nil && readAt.Before(last.before) {
			return last.err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-g.looks.DoChan("", func() (any, error) { g.last.Store(g.look()); return nil, nil }):
		}
	}
}

func (g *replicationGate) look() *verdict {
	ctx, cancel := context.WithTimeout(context.Background(), standbyPatience)
	defer cancel()
	start := time.Now()
	var made, confirmed int64
	var hasStandby bool
	err := g.db.QueryRowContext(ctx, selectCounts).Scan(&made, &confirmed, &hasStandby)
	if err == nil && !hasStandby {
		return &verdict{before: start.Add(verdictLife)}
	}
	for err == nil && confirmed < made && time.Since(start) < writerPatience {
		time.Sleep(time.Since(start) / 2)
		err = g.db.QueryRowContext(ctx, selectCounts).Scan(new(int64), &confirmed, &hasStandby)
	}
	if err != nil {
		return &verdict{time.Now(), err}
	}
	if confirmed < made {
		if err := g.commitNothing(ctx); err != nil {
			return &verdict{time.Now().Add(verdictLife), fmt.Errorf("%w: %w", errUnconfirmed, err)}
		}
	}
	return &verdict{before: start}
}
