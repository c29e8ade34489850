-- The directories that a miner on another machine must find again.

-- +goose Up
CREATE TABLE places (
    id   TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    dir  BLOB NOT NULL -- a name need not be UTF-8
);
