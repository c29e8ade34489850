-- +goose Up
-- The moves of stored files that the operator has asked for. Those of one request share a job.
CREATE TABLE moves (
    id        BIGINT PRIMARY KEY,
    job       BIGINT NOT NULL,
    added     BIGINT NOT NULL,
    sector    BIGINT NOT NULL,
    files     BIGINT NOT NULL,
    from_path TEXT NOT NULL,
    to_path   TEXT NOT NULL,
    rate      BIGINT NOT NULL,
    state     TEXT NOT NULL,
    reason    TEXT NOT NULL
);
