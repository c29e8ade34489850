-- +goose Up
-- JSON, and null for a sector that is not meant for the chain.
ALTER TABLE sectors ADD COLUMN chain TEXT NOT NULL DEFAULT 'null';
