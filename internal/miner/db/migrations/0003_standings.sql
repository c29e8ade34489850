-- +goose Up
CREATE TABLE standings (
    worker    TEXT PRIMARY KEY,
    cordoned  BOOLEAN NOT NULL,
    draining  BOOLEAN NOT NULL,
    set_aside TEXT NOT NULL -- JSON
);
