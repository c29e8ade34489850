package api

import (
	"context"
	"errors"
	"testing"

	"github.com/google/uuid"
)

func TestAGuardedTableRunsNothingWithoutPermission(t *testing.T) {
	var refusal error
	ran, session := 0, uuid.New()
	table := Guard(&Miner{
		Session:  func(context.Context) (uuid.UUID, error) { ran++; return session, nil },
		Shutdown: func(context.Context) error { ran++; return nil },
	}, func() error { return refusal })

	if got, err := table.Session(t.Context()); got != session || err != nil || table.Version != nil {
		t.Errorf("got %s, %v", got, err)
	}
	refusal = errors.New("not now")
	_, err := table.Session(t.Context())
	if !errors.Is(err, refusal) || !errors.Is(table.Shutdown(t.Context()), refusal) || ran != 1 {
		t.Errorf("got %v, after %d calls", err, ran)
	}
}
