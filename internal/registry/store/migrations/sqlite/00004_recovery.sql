-- +goose Up

-- Since when a key has been in other hands, and whether it has left the DID document.
ALTER TABLE signing_keys ADD COLUMN stolen_since INTEGER;
ALTER TABLE signing_keys ADD COLUMN dropped INTEGER NOT NULL DEFAULT FALSE;
