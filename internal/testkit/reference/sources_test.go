package reference

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

// productSources lists the Go files that make up the two programs, relative to the root.
func productSources(t *testing.T) (files []string) {
	for _, top := range []string{"api", "build", "cmd", "internal", "scheduler", "storiface", "worker"} {
		err := fs.WalkDir(os.DirFS(root), top, func(path string, _ fs.DirEntry, err error) error {
			forTests := strings.HasSuffix(path, "_test.go") || strings.Contains(path, "test/") || strings.HasPrefix(path, "internal/testkit/")
			if strings.HasSuffix(path, ".go") && !forTests {
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}
