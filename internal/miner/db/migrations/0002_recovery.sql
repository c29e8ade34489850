-- +goose Up
ALTER TABLE sectors ADD COLUMN rewinds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sectors ADD COLUMN stored INTEGER NOT NULL DEFAULT 0;
-- These hold JSON.
ALTER TABLE sectors ADD COLUMN checksums TEXT NOT NULL DEFAULT 'null';
ALTER TABLE sectors ADD COLUMN snap TEXT NOT NULL DEFAULT 'null';
ALTER TABLE sectors ADD COLUMN download TEXT NOT NULL DEFAULT 'null';
ALTER TABLE sectors ADD COLUMN checkpoints TEXT NOT NULL DEFAULT 'null';
ALTER TABLE sectors ADD COLUMN outdated TEXT NOT NULL DEFAULT 'null';
ALTER TABLE sectors ADD COLUMN unstopped TEXT NOT NULL DEFAULT 'null';
ALTER TABLE sectors ADD COLUMN resting TEXT NOT NULL DEFAULT 'null';

-- A sealed sector has its replica (6), and with data in it also its unsealed file (1).
UPDATE sectors SET stored = CASE WHEN pieces LIKE '%"Length":%' THEN 7 ELSE 6 END WHERE step = 'sealed';

ALTER TABLE attempts ADD COLUMN repo TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN stock BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX attempts_running ON attempts (started) WHERE outcome = 'running';
