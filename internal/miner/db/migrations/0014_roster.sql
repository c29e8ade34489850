-- +goose Up
-- Every worker that has attached, until the operator forgets it.
CREATE TABLE workers (
    id            TEXT PRIMARY KEY,
    machine       TEXT NOT NULL,
    name          TEXT NOT NULL,
    address       TEXT NOT NULL,
    stock         BOOLEAN NOT NULL,
    native_passes INTEGER NOT NULL,
    tasks         TEXT NOT NULL, -- JSON
    paths         TEXT NOT NULL, -- JSON
    run_times     TEXT NOT NULL, -- JSON
    last_contact  BIGINT NOT NULL
);

-- History is read by worker.
CREATE INDEX attempts_by_worker ON attempts (worker, ended);
DROP INDEX attempts_by_end;

-- When this miner finished sealing a sector, or 0. For a sector that is sealed already, the end of its C2 stands in.
ALTER TABLE sectors ADD COLUMN sealed_at BIGINT NOT NULL DEFAULT 0;
UPDATE sectors SET sealed_at = COALESCE((
    SELECT MAX(ended) FROM attempts WHERE attempts.sector = sectors.number AND task = 'seal/v0/commit/2' AND outcome = 'done'
), 0) WHERE step = 'sealed' OR (stored <> 0 AND step <> 'removed');
