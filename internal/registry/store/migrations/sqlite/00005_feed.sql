-- +goose Up

-- The feed of changes. Places count from 1, without gaps. seq is the record with the
-- evidence, and ordinal its event, or -1. The entries of a withheld record stay as
-- blanks, with only a place and a mark.
CREATE TABLE changes (
    place      INTEGER PRIMARY KEY,
    -- A random number that a cursor repeats. It tells this entry from one that had its
    -- place before the database was rolled back.
    mark       INTEGER NOT NULL,
    kind       TEXT    NOT NULL,
    seq        INTEGER NOT NULL,
    ordinal    INTEGER NOT NULL,
    ctx_id     TEXT    NOT NULL,
    lineage_id TEXT    NOT NULL,
    agent_id   TEXT    NOT NULL
) STRICT;
CREATE INDEX changes_record ON changes (seq);
-- A node lists the past changes of an upgraded or restored store when it starts.
ALTER TABLE registry ADD COLUMN changes_listed INTEGER NOT NULL DEFAULT FALSE;

CREATE TABLE subscriptions (
    id              TEXT    PRIMARY KEY,
    owner           TEXT    NOT NULL,
    key_fingerprint TEXT    NOT NULL, -- of the login that made it
    request         BLOB    NOT NULL,
    created_at      INTEGER NOT NULL,
    place           INTEGER NOT NULL, -- its owner has been told of the changes up to here
    due_at          INTEGER NOT NULL, -- no hint is sent before
    failing_since   INTEGER NOT NULL, -- or 0
    disabled        INTEGER NOT NULL
) STRICT;
CREATE INDEX subscriptions_owner ON subscriptions (owner);
