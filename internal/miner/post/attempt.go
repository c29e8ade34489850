package post

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/child"
)

// An attempt is the scheduler's Job for one worker's try at a partition.
type attempt struct {
	race *race
	id   uuid.UUID
	// snark is Run's, until the attempt has finished without an error.
	snark []byte

	// The race's loop owns the rest.
	session uuid.UUID
	worker  string
	began   time.Time
}

type start struct {
	attempt *attempt
	session uuid.UUID
	worker  string
}

type end struct {
	attempt *attempt
	err     error
}

func (*attempt) Prepare(context.Context, uuid.UUID) error { return nil }

func (a *attempt) Run(ctx context.Context, session uuid.UUID) error {
	part := a.race.partition
	worker, name, err := part.Worker(session)
	if err != nil {
		return err
	}
	select {
	case a.race.started <- start{a, session, name}:
	case <-a.race.over:
		return context.Canceled
	}
	snark, err := part.ask(ctx, part, worker)
	if err != nil {
		return err
	}
	// Verifying here makes a bad proof one more reason to try another worker.
	a.snark, err = part.verify(ctx, part.sectors, snark)
	if errors.Is(err, child.ErrBadProof) {
		return fmt.Errorf("%w (its hardware is faulty, or its parameters are not the miner's)", err)
	}
	return err
}

func (a *attempt) Finished(err error) {
	select {
	case a.race.ended <- end{a, err}:
	case <-a.race.over:
	}
}
