-- +goose Up
-- The catalog of pieces. A row is never deleted, since sectors refer to its ID.
CREATE TABLE pieces (
    id          BIGINT PRIMARY KEY,
    name        TEXT NOT NULL,
    cid         TEXT NOT NULL,
    origin      TEXT NOT NULL,
    length      BIGINT NOT NULL,
    size        BIGINT NOT NULL,
    url         TEXT NOT NULL,
    headers     TEXT NOT NULL, -- JSON
    upload_path TEXT NOT NULL,
    upload      TEXT NOT NULL,
    deal_key    TEXT NOT NULL,
    deal        TEXT NOT NULL, -- JSON
    state       TEXT NOT NULL,
    sector      BIGINT NOT NULL,
    reason      TEXT NOT NULL,
    hurry       BOOLEAN NOT NULL,
    added       BIGINT NOT NULL,
    missed      TEXT NOT NULL
);
CREATE INDEX pieces_by_cid ON pieces (cid);
CREATE INDEX pieces_by_origin ON pieces (origin);
CREATE INDEX pieces_by_deal ON pieces (deal_key);
CREATE INDEX pieces_by_state ON pieces (state, id);

-- What the miner must remember of its own running, such as a pause.
CREATE TABLE notes (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL -- JSON
);
