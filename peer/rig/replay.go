package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const replayScript = `set -eu
kept=$(dirname "$0")/$SEALYARD_TASK-$SEALYARD_SECTOR
IFS= read -r request
result=$(printf '%s\n' "$request" | sed 's/.*"ResultPath":"\([^"]*\)".*/\1/')
if [ -e "$kept" ]; then exec cp "$kept" "$result"; fi
printf '%s\n' "$request" | "$SEALYARD_EXECUTOR_DEFAULT" execute
cp "$result" "$kept"
`

// ComputeOnce returns the flags with which our workers compute these tasks only
// once for a sector number, and give the same result after that. A SNARK takes
// minutes, and is good for every sector that is sealed from the same inputs.
func ComputeOnce(t testing.TB, tasks ...string) (flags []string) {
	script := filepath.Join(t.TempDir(), "replay.sh")
	Must(t, os.WriteFile(script, []byte(replayScript), 0o600))
	for _, task := range tasks {
		flags = append(flags, fmt.Sprintf("--executor=%s=exec sh '%s'", task, script))
	}
	return flags
}
