-- Times are Unix milliseconds, and 0 is none.

-- A session is one run of a guard. It is deleted with its last pending call.
CREATE TABLE sessions (
    id    INTEGER PRIMARY KEY,
    guard TEXT NOT NULL -- a Guard, as JSON
) STRICT;

-- A call is here until the registry has its record. The writes that a call waits for
-- touch only this table, so it has no index.
CREATE TABLE pending (
    started_at      INTEGER NOT NULL,
    id              TEXT    NOT NULL,
    ended_at        INTEGER NOT NULL,
    signer          TEXT    NOT NULL,
    server          TEXT    NOT NULL,
    version         TEXT    NOT NULL,
    tool            TEXT    NOT NULL,
    definition      TEXT    NOT NULL,
    outcome         TEXT    NOT NULL,
    detail          TEXT    NOT NULL,
    salt            BLOB,
    arguments_hash  TEXT    NOT NULL,
    request_id_hash TEXT    NOT NULL,
    result_digest   TEXT    NOT NULL,
    content_hash    TEXT    NOT NULL,

    session         INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    problem         TEXT    NOT NULL,
    request         BLOB,
    PRIMARY KEY (started_at, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE published (
    started_at      INTEGER NOT NULL,
    id              TEXT    NOT NULL,
    ended_at        INTEGER NOT NULL,
    signer          TEXT    NOT NULL,
    server          TEXT    NOT NULL,
    version         TEXT    NOT NULL,
    tool            TEXT    NOT NULL,
    definition      TEXT    NOT NULL,
    outcome         TEXT    NOT NULL,
    detail          TEXT    NOT NULL,
    salt            BLOB,
    arguments_hash  TEXT    NOT NULL,
    request_id_hash TEXT    NOT NULL,
    result_digest   TEXT    NOT NULL,
    content_hash    TEXT    NOT NULL,

    ctx_id          TEXT    NOT NULL,
    PRIMARY KEY (started_at, id)
) STRICT, WITHOUT ROWID;

-- Each index ends in the primary key, and so is in the order of a listing.
CREATE INDEX by_server ON published (server);
CREATE INDEX by_version ON published (version);
CREATE INDEX by_tool ON published (tool);
CREATE INDEX by_definition ON published (definition);
CREATE INDEX by_outcome ON published (outcome);
CREATE INDEX by_result ON published (result_digest) WHERE result_digest != '';

PRAGMA user_version = 1;
