-- +goose Up

-- The tables are those of the SQLite schema, which describes them.

CREATE TABLE registry (
    id           integer PRIMARY KEY CHECK (id = 1),
    authority    text    NOT NULL,
    log_instance text    NOT NULL,
    secret       bytea   NOT NULL,
    tree_size    bigint  NOT NULL DEFAULT 0,
    current_key  text    NOT NULL DEFAULT '',
    sealed       boolean NOT NULL DEFAULT FALSE
);

CREATE TABLE signing_keys (
    ordinal    bigint PRIMARY KEY,
    public_key text   NOT NULL UNIQUE
);

CREATE TABLE records (
    seq          bigint  PRIMARY KEY,
    id           bytea   NOT NULL UNIQUE,
    idempotency  bytea,
    superseded   boolean NOT NULL,
    retracted    boolean NOT NULL,
    event_count  bigint  NOT NULL,
    created_at   bigint  NOT NULL,
    expires_at   bigint,
    period_start bigint,
    period_end   bigint,
    tree_hashes  bytea   NOT NULL,
    terms        bytea   NOT NULL
);
CREATE INDEX records_idempotency ON records (idempotency) WHERE idempotency IS NOT NULL;

CREATE TABLE bodies (
    seq          bigint PRIMARY KEY,
    content_hash text  NOT NULL,
    receipt      bytea NOT NULL,
    readers      text  NOT NULL,
    body         bytea NOT NULL
);

CREATE TABLE postings (
    term bigint NOT NULL,
    seq  bigint NOT NULL,
    PRIMARY KEY (term, seq)
);

CREATE TABLE events (
    seq         bigint NOT NULL,
    ordinal     bigint NOT NULL,
    event_id    text   NOT NULL,
    accepted_at bigint NOT NULL,
    event       bytea  NOT NULL,
    receipt     bytea  NOT NULL,
    PRIMARY KEY (seq, ordinal),
    UNIQUE (seq, event_id)
);

CREATE TABLE spent_nonces (
    nonce      text   PRIMARY KEY,
    expires_at bigint NOT NULL
);
CREATE INDEX spent_nonces_expiry ON spent_nonces (expires_at);
