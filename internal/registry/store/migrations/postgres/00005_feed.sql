-- +goose Up

CREATE TABLE changes (
    place      bigint PRIMARY KEY,
    mark       bigint NOT NULL,
    kind       text   NOT NULL,
    seq        bigint NOT NULL,
    ordinal    bigint NOT NULL,
    ctx_id     text   NOT NULL,
    lineage_id text   NOT NULL,
    agent_id   text   NOT NULL
);
CREATE INDEX changes_record ON changes (seq);
ALTER TABLE registry ADD COLUMN changes_listed boolean NOT NULL DEFAULT FALSE;

CREATE TABLE subscriptions (
    id              text    PRIMARY KEY,
    owner           text    NOT NULL,
    key_fingerprint text    NOT NULL,
    request         bytea   NOT NULL,
    created_at      bigint  NOT NULL,
    place           bigint  NOT NULL,
    due_at          bigint  NOT NULL,
    failing_since   bigint  NOT NULL,
    disabled        boolean NOT NULL
);
CREATE INDEX subscriptions_owner ON subscriptions (owner);
