-- +goose Up

CREATE TABLE static_tokens (
    hash       bytea  PRIMARY KEY,
    reader     text   NOT NULL,
    name       text   NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint,
    UNIQUE (reader, name)
);

CREATE VIEW all_postings AS SELECT term, seq AS doc FROM postings;
