-- +goose Up

-- Long-lived read tokens. Only their SHA-256 is kept.
CREATE TABLE static_tokens (
    hash       BLOB    PRIMARY KEY,
    reader     TEXT    NOT NULL,
    name       TEXT    NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    UNIQUE (reader, name)
) STRICT, WITHOUT ROWID;

-- A view of every posting, for checking the index.
CREATE VIRTUAL TABLE all_postings USING fts5vocab (postings, instance);
