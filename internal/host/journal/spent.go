package journal

import (
	"errors"
	"os"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"
)

// maxSpent is weeks of a busy worker's calls. A repeat is late by minutes at most.
const maxSpent = 4096

// spentKeys remembers the latest IDs under which nothing may start any more.
// The file is not synced: no message outlasts a reboot.
type spentKeys struct {
	path string
	keys []uuid.UUID
}

func readSpentKeys(path string) *spentKeys {
	s := &spentKeys{path: path}
	content, _ := os.ReadFile(path) // without it, we remember from now on
	for key := range slices.Chunk(content, len(uuid.Nil)) {
		if id, err := uuid.FromBytes(key); err == nil {
			s.keys = append(s.keys, id)
		}
	}
	return s
}

func (s *spentKeys) has(id uuid.UUID) bool { return slices.Contains(s.keys, id) }

func (s *spentKeys) add(id uuid.UUID) {
	if s.has(id) {
		return
	}
	var err error
	s.keys = append(s.keys, id)
	if len(s.keys) < 2*maxSpent {
		err = s.storeLast()
	} else {
		s.keys = slices.Delete(s.keys, 0, len(s.keys)-maxSpent)
		err = s.storeAll()
	}
	if err != nil {
		log.Debugw("a spent call ID is kept in memory only", "error", err)
	}
}

func (s *spentKeys) storeLast() error {
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	last := len(s.keys) - 1
	_, err = file.WriteAt(s.keys[last][:], int64(last*len(uuid.Nil)))
	return errors.Join(err, file.Close())
}

func (s *spentKeys) storeAll() error {
	var content []byte
	for _, key := range s.keys {
		content = append(content, key[:]...)
	}
	return renameio.WriteFile(s.path, content, 0o600)
}
