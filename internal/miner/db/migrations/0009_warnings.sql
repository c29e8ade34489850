-- +goose Up
-- What the operator should know of an attempt whatever its outcome, such as a fallback to the CPU.
ALTER TABLE attempts ADD COLUMN warning TEXT NOT NULL DEFAULT '';
