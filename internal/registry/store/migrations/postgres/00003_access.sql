-- +goose Up

ALTER TABLE registry RENAME COLUMN sealed TO is_sealed;

CREATE INDEX bodies_content ON bodies (substr(content_hash, 8, 16), seq);

ALTER TABLE records ADD COLUMN changed_content text;
UPDATE records SET changed_content = (SELECT content_hash FROM bodies WHERE bodies.seq = records.seq)
    WHERE superseded OR event_count > 0;
CREATE INDEX records_changed ON records (changed_content, seq) WHERE changed_content IS NOT NULL;

CREATE TABLE revoked_keys (entry text PRIMARY KEY);
ALTER TABLE registry ADD COLUMN revocations_listed boolean NOT NULL DEFAULT FALSE;

ALTER TABLE events ADD COLUMN key_fingerprint text NOT NULL DEFAULT '';
ALTER TABLE static_tokens ADD COLUMN key_fingerprint text NOT NULL DEFAULT '';

ALTER TABLE records ADD COLUMN withheld boolean NOT NULL DEFAULT FALSE;
