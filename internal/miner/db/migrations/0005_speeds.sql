-- +goose Up
CREATE TABLE speeds (
    machine TEXT PRIMARY KEY,
    link    DOUBLE PRECISION NOT NULL, -- bytes per second
    tasks   TEXT NOT NULL              -- JSON
);
