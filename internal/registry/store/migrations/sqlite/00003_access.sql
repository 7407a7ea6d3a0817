-- +goose Up

-- A node of an earlier release would write without keeping up what follows. Under
-- this name it can no longer lock the log.
ALTER TABLE registry RENAME COLUMN sealed TO is_sealed;

-- From a content hash to its copies. Sixteen hex digits keep the index small, and
-- the look-up compares the rest.
CREATE INDEX bodies_content ON bodies (substr(content_hash, 8, 16));

-- The content hash of a record that has an event or a successor, and NULL for any other.
ALTER TABLE records ADD COLUMN changed_content TEXT;
UPDATE records SET changed_content = (SELECT content_hash FROM bodies WHERE bodies.seq = records.seq)
    WHERE superseded OR event_count > 0;
CREATE INDEX records_changed ON records (changed_content) WHERE changed_content IS NOT NULL;

-- The keys that may do nothing more. An entry is a fingerprint, alone for every DID, or
-- followed by a space and the one DID that it is revoked for.
CREATE TABLE revoked_keys (entry TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
-- A node lists the revocations of an upgraded or restored store when it starts.
ALTER TABLE registry ADD COLUMN revocations_listed INTEGER NOT NULL DEFAULT FALSE;

-- The key that signed the event, or that logged in to get the token. It is empty where nobody noted it.
ALTER TABLE events ADD COLUMN key_fingerprint TEXT NOT NULL DEFAULT '';
ALTER TABLE static_tokens ADD COLUMN key_fingerprint TEXT NOT NULL DEFAULT '';

-- A withheld record has only a stub for a body, and counts as changed.
ALTER TABLE records ADD COLUMN withheld INTEGER NOT NULL DEFAULT FALSE;
-- How many records have been erased, and how many of them had been when the file was last rewritten.
ALTER TABLE registry ADD COLUMN erasures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE registry ADD COLUMN scrubbed INTEGER NOT NULL DEFAULT 0;
