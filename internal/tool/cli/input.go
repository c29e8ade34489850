package cli

import (
	"errors"
	"io/fs"
	"os"
)

// OpenInput opens a file that is to become a piece, and returns its length.
func OpenInput(name string) (*os.File, int64, error) {
	path, err := Path(name)
	if err != nil {
		return nil, 0, err
	}
	info, err := os.Stat(path) // before opening, which would wait on a pipe
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0, Usagef("%s does not exist", name)
	case err != nil:
		return nil, 0, err
	case info.IsDir():
		return nil, 0, Usagef("%s is a directory: name its files, or an archive of it", name)
	case !info.Mode().IsRegular():
		return nil, 0, Usagef("%s is not a regular file, so its length is unknown", name)
	case info.Size() == 0:
		return nil, 0, Usagef("%s is empty", name)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}
