-- What the miner compares with its watermarks, to tell this database from an older copy or another miner's.

-- +goose Up
CREATE TABLE revision (
    only_row     INTEGER PRIMARY KEY CHECK (only_row = 1),
    miner        TEXT NOT NULL,
    revision     BIGINT NOT NULL,
    lost_numbers TEXT NOT NULL -- JSON: the lengths of the runs of numbers that are not lost and lost, in turn
);
