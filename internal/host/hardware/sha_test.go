package hardware

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHasSHAExtensions(t *testing.T) {
	tests := map[string]struct {
		cpuinfo      string
		want, failed bool
	}{
		"x86 with":    {cpuinfo: "processor : 0\nflags : fpu sha_ni avx2\n", want: true},
		"x86 without": {cpuinfo: "processor : 0\nflags : fpu user_shstk avx2\n"},
		"ARM with":    {cpuinfo: "processor : 0\nFeatures : fp sha1 sha2\n", want: true},
		"no features": {cpuinfo: "processor : 0\n", failed: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			proc := t.TempDir()
			t.Setenv("HOST_PROC", proc)
			if err := os.WriteFile(filepath.Join(proc, "cpuinfo"), []byte(test.cpuinfo), 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := HasSHAExtensions(); got != test.want || (err != nil) != test.failed {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}
