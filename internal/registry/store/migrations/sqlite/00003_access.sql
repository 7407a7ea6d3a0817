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
