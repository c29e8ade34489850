//go:build ffi

package child

import (
	"errors"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

func TestEveryTaskIsPerformed(t *testing.T) {
	for _, task := range storiface.Tasks() {
		// The request is empty, so a task that has a case fails there at once.
		_, err := perform(Request{Task: task.Type, Data: strings.NewReader("")}, t.TempDir())
		if errors.Is(err, errUnknownTask) != task.Transfer {
			t.Errorf("%s: got %v", task.Type.Short(), err)
		}
	}
}
