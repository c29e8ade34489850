-- +goose Up
CREATE INDEX attempts_by_end ON attempts (ended);
