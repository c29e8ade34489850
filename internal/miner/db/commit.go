package db

import (
	"context"
	"database/sql"
	"errors"
)

// maxGroup bounds how long the first write of a group waits for the others.
const maxGroup = 512

var errClosed = errors.New("the database is closed")

// A committer puts the writes that arrive during one commit into the next, so
// that they share its wait for the disk. A lone write is not delayed.
type committer struct {
	commit            func(body func(*sql.Tx) error) error
	queue             chan write
	stopping, stopped chan struct{}
}

type write struct {
	body    func(*sql.Tx) error
	outcome chan error
}

func startCommitter(commit func(func(*sql.Tx) error) error) *committer {
	c := &committer{commit: commit, queue: make(chan write), stopping: make(chan struct{}), stopped: make(chan struct{})}
	go c.run()
	return c
}

func (c *committer) stop() {
	close(c.stopping)
	<-c.stopped
}

// do heeds ctx only until the write is taken up, so that a caller who gives up
// is never left in doubt about it.
func (c *committer) do(ctx context.Context, body func(*sql.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := write{body, make(chan error, 1)}
	select {
	case c.queue <- w:
		return <-w.outcome
	case <-c.stopping:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *committer) run() {
	defer close(c.stopped)
	for {
		select {
		case first := <-c.queue:
			c.commitGroup(c.gather(first))
		case <-c.stopping:
			return
		}
	}
}

func (c *committer) gather(first write) []write {
	group := []write{first}
	for len(group) < maxGroup {
		select {
		case next := <-c.queue:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

// commitGroup halves a group that fails, until the write at fault fails alone.
// Savepoints would do that too, but at a cost to every write that succeeds.
func (c *committer) commitGroup(group []write) {
	err := c.commit(func(tx *sql.Tx) error {
		for _, w := range group {
			if err := w.body(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && len(group) > 1 {
		c.commitGroup(group[:len(group)/2])
		c.commitGroup(group[len(group)/2:])
		return
	}
	for _, w := range group {
		w.outcome <- err
	}
}

func inTransaction(ctx context.Context, db *sql.DB, body func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := body(tx); err != nil {
		_ = tx.Rollback() // the cause matters more
		return err
	}
	return tx.Commit()
}
