package transfer

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
)

// ServeWhole sends the copy at root as a stock host would. It returns an error only before it has written anything.
func ServeWhole(w http.ResponseWriter, r *http.Request, file sectorfile.ID, root string) error {
	if file.IsDir() {
		return sendDirectory(w, r, root)
	}
	return sendFile(w, r, root)
}

// ServeBytes sends data that is in memory, with a checksum if the client asks for one.
func ServeBytes(w http.ResponseWriter, r *http.Request, data []byte) {
	out := newSender(w, r, fileMediaType)
	out.Header().Set("Content-Length", strconv.Itoa(len(data)))
	out.WriteHeader(http.StatusOK)
	_, err := out.Write(data)
	out.finish(err)
}

func sendDirectory(w http.ResponseWriter, r *http.Request, dir string) error {
	if r.Header.Get("Range") != "" {
		return errors.New("a directory has no ranges")
	}
	names, err := sectorfile.CacheEntries(dir)
	if err != nil {
		return err
	}
	// A stock host refuses a whole cache for one file that it does not know.
	names = slices.DeleteFunc(names, func(name string) bool { return !isOwn(name) })
	out := newSender(w, r, archiveMediaType)
	out.WriteHeader(http.StatusOK)
	out.finish(writeArchive(out, dir, names))
	return nil
}

func sendFile(w http.ResponseWriter, r *http.Request, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	out := newSender(w, r, fileMediaType)
	http.ServeContent(out, r, "", time.Time{}, file)
	out.finish(nil)
	return nil
}
