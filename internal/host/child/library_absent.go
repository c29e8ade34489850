//go:build !ffi

package child

import (
	"fmt"

	"github.com/sealyard/sealyard/internal/proof/ffi"
)

func callLibrary(req Request, _ ffi.Sector) (Result, error) {
	return Result{}, fmt.Errorf("this executor cannot perform the task %q: %w", req.Task, ffi.Check())
}
