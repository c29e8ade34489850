-- Times are Unix nanoseconds.

-- +goose Up
CREATE TABLE identity (
    only_row    INTEGER PRIMARY KEY CHECK (only_row = 1),
    actor       BIGINT NOT NULL,
    sector_size BIGINT NOT NULL,
    secret      BLOB NOT NULL
);

CREATE TABLE sectors (
    number          BIGINT PRIMARY KEY,
    proof_type      INTEGER NOT NULL,
    priority        BIGINT NOT NULL,
    step            TEXT NOT NULL,
    failures        INTEGER NOT NULL,
    error           TEXT NOT NULL,
    pieces          TEXT NOT NULL, -- JSON
    ticket          BLOB,
    seed            BLOB,
    precommit1      BLOB,
    comm_d          TEXT NOT NULL,
    comm_r          TEXT NOT NULL,
    proof           BLOB,
    insecure_params BOOLEAN NOT NULL,
    homes           TEXT NOT NULL, -- JSON
    visited         TEXT NOT NULL  -- JSON
);

CREATE TABLE attempts (
    id      TEXT PRIMARY KEY,
    sector  BIGINT NOT NULL REFERENCES sectors (number),
    task    TEXT NOT NULL,
    worker  TEXT NOT NULL,
    session TEXT NOT NULL,
    machine TEXT NOT NULL,
    call_id TEXT NOT NULL,
    outcome TEXT NOT NULL,
    error   TEXT NOT NULL,
    started BIGINT NOT NULL,
    ended   BIGINT NOT NULL
);
CREATE INDEX attempts_by_sector ON attempts (sector, started);
CREATE INDEX attempts_by_machine ON attempts (machine);

CREATE TABLE machines (
    id           TEXT PRIMARY KEY,
    name         TEXT NOT NULL,
    address      TEXT NOT NULL,
    version      TEXT NOT NULL,
    cpus         BIGINT NOT NULL,
    memory       BIGINT NOT NULL,
    gpus         TEXT NOT NULL, -- JSON
    last_contact BIGINT NOT NULL
);
