//go:build ffi

package child

import (
	"fmt"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
)

// withPinnedCache keeps a task that was given up from trimming its successor's cache. It
// refuses any version but the wanted one, and gives trim a name that leads to that very
// directory, whatever takes the cache's name meanwhile. It writes nothing, so it works on a full disk.
func withPinnedCache(name string, wanted sectorfile.Version, trim func(pinned string) error) error {
	if wanted == 0 {
		return trim(name)
	}
	dir, version, err := sectorfile.OpenCache(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if version != wanted {
		return fmt.Errorf("%s has changed since the task began, so its layers stay", name)
	}
	if err := trim(fmt.Sprintf("/proc/self/fd/%d", dir.Fd())); err != nil {
		return fmt.Errorf("trimming %s: %w", name, err)
	}
	return nil
}
