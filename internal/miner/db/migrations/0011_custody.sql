-- +goose Up
-- JSON: what is known of a sector's files beyond where they are.
ALTER TABLE sectors ADD COLUMN custody TEXT NOT NULL DEFAULT '{}';

-- For each path that has held sectors which the miner does not know, the highest of their numbers.
CREATE TABLE foreign_numbers (
    path    TEXT PRIMARY KEY,
    highest BIGINT NOT NULL
);
