package journal

import (
	"database/sql"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/trail"
)

// An Entry is a call, and how far its record has come.
type Entry struct {
	trail.Call
	Signer string
	Salt   []byte
	// ResultDigest is the unsalted hash of a result whose link said "failed". By it the
	// result's holder finds the record.
	ResultDigest string

	ContentHash string  // once it is signed
	Record      acdp.ID // once it is published

	// Only until it is published:
	Request []byte    // the signed record
	DueAt   time.Time // when to sign and send it; zero while the call itself will
	Problem string    // why the last attempt failed
}

// sharedColumns are those of both tables, in the order of Entry.values.
const sharedColumns = `started_at, id, ended_at, signer, server, version, tool, definition, outcome, detail,
	salt, arguments_hash, request_id_hash, result_digest, content_hash`

// These select what readEntries takes.
const (
	fromPending   = "SELECT " + sharedColumns + ", '', request, due_at, problem FROM pending"
	fromPublished = "SELECT " + sharedColumns + ", ctx_id, NULL, 0, '' FROM published"
)

func (e Entry) values(more ...any) []any {
	return append([]any{
		milliseconds(e.StartedAt), e.ID, milliseconds(e.EndedAt), e.Signer, e.Server, e.Version, e.Tool, e.Definition, string(e.Outcome), e.Detail,
		e.Salt, e.ArgumentsHash, e.RequestIDHash, e.ResultDigest, e.ContentHash,
	}, more...)
}

func insertInto(table string, moreColumns ...string) string {
	columns := sharedColumns + ", " + strings.Join(moreColumns, ", ")
	return "INSERT INTO " + table + " (" + columns + ") VALUES (?" + strings.Repeat(", ?", strings.Count(columns, ",")) + ")"
}

func readEntries(rows *sql.Rows, err error) (entries []Entry, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var e Entry
		var started, ended, due int64
		if err := rows.Scan(&started, &e.ID, &ended, &e.Signer, &e.Server, &e.Version, &e.Tool, &e.Definition, &e.Outcome, &e.Detail,
			&e.Salt, &e.ArgumentsHash, &e.RequestIDHash, &e.ResultDigest, &e.ContentHash, &e.Record, &e.Request, &due, &e.Problem); err != nil {
			return nil, err
		}
		e.StartedAt, e.EndedAt, e.DueAt = timeOf(started), timeOf(ended), timeOf(due)
		entries = append(entries, e)
	}
	return entries, rows.Err()
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func timeOf(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}
