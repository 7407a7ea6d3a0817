-- +goose Up

-- One row. Every write locks it, which puts all commits in one order.
CREATE TABLE registry (
    id           INTEGER PRIMARY KEY CHECK (id = 1),
    authority    TEXT    NOT NULL,
    log_instance TEXT    NOT NULL,
    secret       BLOB    NOT NULL,
    tree_size    INTEGER NOT NULL DEFAULT 0,
    current_key  TEXT    NOT NULL DEFAULT '',
    sealed       INTEGER NOT NULL DEFAULT FALSE
) STRICT;

-- Every public key that the registry has signed with, in order of first use.
CREATE TABLE signing_keys (
    ordinal    INTEGER PRIMARY KEY,
    public_key TEXT    NOT NULL UNIQUE
) STRICT;

-- What a search or a proof reads of a record. seq is its index in the log.
-- Times are microseconds since 1970.
CREATE TABLE records (
    seq          INTEGER PRIMARY KEY,
    id           BLOB    NOT NULL UNIQUE,
    idempotency  BLOB,
    superseded   INTEGER NOT NULL,
    retracted    INTEGER NOT NULL,
    event_count  INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    expires_at   INTEGER,
    period_start INTEGER,
    period_end   INTEGER,
    tree_hashes  BLOB    NOT NULL,
    terms        BLOB    NOT NULL
) STRICT;
CREATE INDEX records_idempotency ON records (idempotency) WHERE idempotency IS NOT NULL;

-- The body is last, so that reading the other columns never follows its overflow pages.
CREATE TABLE bodies (
    seq          INTEGER PRIMARY KEY,
    content_hash TEXT NOT NULL,
    receipt      BLOB NOT NULL,
    readers      TEXT NOT NULL,
    body         BLOB NOT NULL
) STRICT;

-- From a term to the records that have it. FTS5 appends and merges in bulk, where a
-- B-tree would write one page for each term of each record.
CREATE VIRTUAL TABLE postings USING fts5 (tokens, content = '', detail = none, columnsize = 0, tokenize = ascii);

CREATE TABLE events (
    seq         INTEGER NOT NULL,
    ordinal     INTEGER NOT NULL,
    event_id    TEXT    NOT NULL,
    accepted_at INTEGER NOT NULL,
    event       BLOB    NOT NULL,
    receipt     BLOB    NOT NULL,
    PRIMARY KEY (seq, ordinal),
    UNIQUE (seq, event_id)
) STRICT;

CREATE TABLE spent_nonces (
    nonce      TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX spent_nonces_expiry ON spent_nonces (expires_at);
