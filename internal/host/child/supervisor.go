package child

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sealyard/sealyard/internal/timing"
)

// Entries of a supervised Child's Dir. The two FIFOs stand in for a process ID,
// which may be another's by the time that a worker comes back.
const (
	// aliveFIFO has a writer for as long as the supervisor runs.
	aliveFIFO = "alive"
	// abortFIFO takes a byte that ends the task.
	abortFIFO = "abort"
	// endingFile is blank until the task has ended and its files are durable.
	endingFile = "ending.json"
)

// A supervisor inherits these descriptors, and then one for each shared file.
const (
	aliveDescriptor = 3 + iota
	abortDescriptor
	claimDescriptor
	firstSharedDescriptor
)

// lookInterval paces a supervisor's looks at its directory.
const lookInterval = time.Second

// Supervise is the process that Detach starts. It runs one executor, enforces
// its time limit, and stores how it ended. Ending ctx interrupts the task.
func Supervise(ctx context.Context, encodedJob string) error {
	var j job
	if err := json.Unmarshal([]byte(encodedJob), &j); err != nil || j.Dir == "" {
		return errors.New("supervise is started by a worker, not by hand")
	}
	alive, abort := inherit(aliveDescriptor), inherit(abortDescriptor)
	// An exit would wait for a sync that was given up, and an abort must not.
	defer func() { _ = alive.Close() }()
	j.env, j.stdin = os.Environ(), os.Stdin
	if j.HasClaim {
		j.claim = inherit(claimDescriptor)
	}
	for i := range j.Shared {
		j.shared = append(j.shared, inherit(firstSharedDescriptor+i))
	}

	wanted := j.whileWanted(abort)
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	context.AfterFunc(wanted, interrupt)

	end, err := j.run(ctx, func(int) {})
	if err != nil {
		end = j.failedWith(err)
	}
	if end.Status == "" {
		// A signal does not cut this short: the machine may be shutting down, with hours of work unwritten.
		end = j.makeDurable(wanted, end)
	}
	return j.store(wanted, end)
}

func inherit(descriptor int) *os.File {
	syscall.CloseOnExec(descriptor)
	return os.NewFile(uintptr(descriptor), fmt.Sprint("descriptor ", descriptor))
}

// whileWanted ends at an abort, or once the directory is deleted, after which
// no worker could adopt the task.
func (j job) whileWanted(abort *os.File) context.Context {
	wanted, giveUp := context.WithCancel(context.Background())
	go func() {
		defer giveUp()
		_, _ = abort.Read(make([]byte, 1))
	}()
	go func() {
		defer giveUp()
		for range time.Tick(lookInterval) {
			if _, err := os.Lstat(j.path(aliveFIFO)); errors.Is(err, fs.ErrNotExist) {
				return
			}
		}
	}()
	return wanted
}

func (j job) failedWith(err error) ending {
	end := ending{Status: oneLine(err.Error())}
	if isFull(err) {
		end.FullDisk = j.Dir
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			end.FullDisk = filepath.Dir(failed.Path)
		}
	}
	return end
}

// makeDurable comes before the ending is stored. Otherwise a worker could adopt,
// after a power cut, a success whose layers never reached the disk.
func (j job) makeDurable(wanted context.Context, end ending) ending {
	synced := make(chan error, 1)
	go func() { synced <- syncAll(append(j.Files, j.path(resultFile))) }()
	select {
	case <-wanted.Done():
		return ending{Interrupted: true}
	case err := <-synced:
		if err != nil {
			return j.failedWith(err)
		}
		return end
	}
}

// syncAll skips what does not exist: the task's result tells whether that matters.
func syncAll(roots []string) error {
	for _, root := range roots {
		err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
				return err
			}
			return syncFile(name)
		})
		if err == nil {
			err = syncFile(filepath.Dir(root))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func syncFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// store writes over the blank file, which needs no new room on most file
// systems. On the others it waits for room.
func (j job) store(wanted context.Context, end ending) error {
	encoded, err := json.Marshal(end)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(j.path(endingFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for {
		_, err = file.WriteAt(encoded, 0)
		if err == nil {
			err = file.Sync()
		}
		if !isFull(err) || !timing.Pause(wanted, lookInterval) {
			return err
		}
	}
}
