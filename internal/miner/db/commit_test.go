package db

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sealyard/sealyard/internal/decide/sector"

	"github.com/filecoin-project/go-state-types/abi"
)

func TestWritesThatWaitTogetherShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, commits, returned := make(chan struct{}), 0, make(chan error, 100)
		c := startCommitter(func(body func(*sql.Tx) error) error {
			commits++
			<-disk
			return body(nil)
		})
		defer c.stop()
		for range cap(returned) {
			go func() { returned <- c.do(t.Context(), func(*sql.Tx) error { return nil }) }()
			synctest.Wait()
		}
		if len(returned) > 0 {
			t.Error("a write returned before its commit")
		}
		close(disk)
		for range cap(returned) {
			must(t, <-returned)
		}
		if commits != 2 {
			t.Errorf("%d commits, want one for the first write and one for the rest", commits)
		}
	})
}

func TestAWriteFailsAloneAndWhole(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s := open()
		var group []write
		for _, ids := range [][]string{{"a"}, {"b", "a"}, {"c"}, {"d"}, {"e", "e"}} {
			group = append(group, write{outcome: make(chan error, 1), body: func(tx *sql.Tx) error {
				for _, id := range ids {
					if _, err := tx.Exec(`INSERT INTO places (id, kind, dir) VALUES ($1, '', $2)`, id, []byte(id)); err != nil {
						return err
					}
				}
				return nil
			}})
		}
		s.db.writes.commitGroup(group)
		for i, wantFailure := range []bool{false, true, false, false, true} {
			if err := <-group[i].outcome; (err != nil) != wantFailure {
				t.Errorf("write %d: got %v", i, err)
			}
		}
		places, err := open().Places(t.Context())
		if err != nil || len(places) != 3 || places[0].ID+places[1].ID+places[2].ID != "acd" {
			t.Errorf("got %v, %v", places, err)
		}
	})
}

func TestCallersWhoGiveUpHarmNoOneAndKnowTheOutcome(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s := open()
		outcomes := make([]error, 200)
		var writers sync.WaitGroup
		for i := range outcomes {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			writers.Go(func() { outcomes[i] = s.AddSectors(ctx, []sector.Record{{Number: abi.SectorNumber(i)}}) })
			if i%2 == 1 {
				writers.Go(cancel)
			}
		}
		writers.Wait()
		var stored []abi.SectorNumber
		for i, err := range outcomes {
			if err == nil {
				stored = append(stored, abi.SectorNumber(i))
			} else if i%2 == 0 || !errors.Is(err, context.Canceled) {
				t.Errorf("write %d: %v", i, err)
			}
		}
		expectNumbers(t, open(), stored...)
	})
}

func TestReadsDoNotWaitForAWrite(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s := open()
		must(t, add(t, s, 1))
		deleted, read, done := make(chan struct{}), make(chan struct{}), make(chan error)
		go func() {
			done <- s.transact(t.Context(), func(tx *sql.Tx) error {
				_, err := tx.Exec(`DELETE FROM sectors`)
				close(deleted)
				<-read
				return err
			})
		}()
		<-deleted
		expectNumbers(t, s, 1)
		close(read)
		must(t, <-done)
		expectNumbers(t, s)
	})
}
