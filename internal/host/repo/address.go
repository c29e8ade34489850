package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/units"
)

var log = logging.Logger("repo")

const (
	addressFile = "api"
	tokenFile   = "token"

	roomPoll = time.Second
)

// ErrNotRunning means that no daemon has published its address in a repo.
var ErrNotRunning = errors.New("no daemon is running")

// Publish tells clients where the daemon serves. On a full disk it does so once
// there is room, since it may take the running daemon to make some.
func (r *Repo) Publish(e api.Endpoint) error {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	r.stopRetry()
	err := r.write(e)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		log.Warnw("the repo's disk is full: commands cannot find this daemon through the repo until there is room", "repo", r.Dir)
		r.retryLater(e)
		return nil
	}
	return err
}

// write puts the address last, since clients wait for it.
func (r *Repo) write(e api.Endpoint) error {
	if err := renameio.WriteFile(filepath.Join(r.Dir, tokenFile), []byte(e.Token), 0o600); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(r.Dir, addressFile), []byte(e.Address), 0o644)
}

func (r *Repo) retryLater(e api.Endpoint) {
	var timer *time.Timer
	timer = time.AfterFunc(roomPoll, func() {
		r.publishing.Lock()
		defer r.publishing.Unlock()
		if r.retry == timer && r.write(e) != nil {
			timer.Reset(roomPoll)
		}
	})
	r.retry = timer
}

func (r *Repo) stopRetry() {
	if r.retry != nil {
		r.retry.Stop()
		r.retry = nil
	}
}

// Withdraw tells clients that the daemon does not serve.
func (r *Repo) Withdraw() error {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	r.stopRetry()
	if err := os.Remove(filepath.Join(r.Dir, addressFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Token is the one that a repo's daemon published last, whether or not it still runs. It is empty if there is none.
func Token(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, tokenFile))
	return units.Trim(string(text))
}

// Endpoint reads what the daemon of a repo has published.
func Endpoint(dir string) (api.Endpoint, error) {
	var parts [2]string
	for i, name := range []string{addressFile, tokenFile} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return api.Endpoint{}, fmt.Errorf("%w in %s", ErrNotRunning, dir)
		}
		if err != nil {
			return api.Endpoint{}, err
		}
		parts[i] = units.Trim(string(text))
	}
	e, err := api.ParseEndpoint(api.Endpoint{Address: parts[0], Token: parts[1]}.String())
	if err != nil {
		return e, fmt.Errorf("the api and token files in %s: %w", dir, err)
	}
	return e, nil
}
