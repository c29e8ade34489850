package api

import (
	"context"
	"fmt"
	"slices"

	logging "github.com/ipfs/go-log/v2"
)

// Logs is the part of both daemons' APIs that steers the log. On a worker it is an extension.
type Logs struct {
	// LogList names the subsystems.
	LogList func(ctx context.Context) ([]string, error) `roles:"read,worker"`
	// LogSetLevel sets the level of one subsystem, or with "*" of all, until the daemon restarts.
	LogSetLevel func(ctx context.Context, system, level string) error
}

// ProcessLogs returns the handlers that steer this process's log.
func ProcessLogs() Logs {
	return Logs{
		LogList: func(context.Context) ([]string, error) {
			return slices.Sorted(slices.Values(logging.GetSubsystems())), nil
		},
		LogSetLevel: func(_ context.Context, system, level string) error {
			if err := logging.SetLogLevel(system, level); err != nil {
				return fmt.Errorf("setting the log of %q to %q: %w", system, level, err)
			}
			return nil
		},
	}
}
