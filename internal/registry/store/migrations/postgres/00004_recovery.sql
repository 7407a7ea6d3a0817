-- +goose Up

ALTER TABLE signing_keys ADD COLUMN stolen_since bigint, ADD COLUMN dropped boolean NOT NULL DEFAULT FALSE;

-- How many commits there have been, and how many of them are known to have reached
-- the synchronous standbys: see replication.go. They are two rows so that each has
-- its own lock. Commits from before this table count as one, yet to be confirmed.
CREATE TABLE commit_counts (
    name  text   PRIMARY KEY,
    count bigint NOT NULL
);
INSERT INTO commit_counts VALUES ('made', 1), ('confirmed', 0);
