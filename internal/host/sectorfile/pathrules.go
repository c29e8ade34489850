package sectorfile

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/sealyard/sealyard/storiface"
)

// ErrNoSpace means that no path may take a file, that none has room for it,
// or that a disk filled up under it.
var ErrNoSpace = errors.New("no space")

// MaxSharers is the most IDs that a path's report lists in SharedWith.
const MaxSharers = 30

const maxIDLength = 128

// CheckPathID refuses an ID that cannot be part of a file's name, or of a list of IDs. Lotus separates those by dots.
func CheckPathID(id storiface.PathID) error {
	isUnsafe := func(r rune) bool { return r == '.' || r == '/' || r == utf8.RuneError || !unicode.IsGraphic(r) }
	if id == "" || len(id) > maxIDLength || strings.ContainsFunc(string(id), isUnsafe) {
		return fmt.Errorf("%.200q is not a path ID: use 1 to %d bytes without a dot, a slash or a control character, such as a UUID", id, maxIDLength)
	}
	return nil
}

// CheckPathKind refuses anything but sealing and storage.
func CheckPathKind(kind storiface.PathType) error {
	if kind != storiface.PathSealing && kind != storiface.PathStorage {
		return fmt.Errorf("%q is not a kind of path: use %s or %s", kind, storiface.PathSealing, storiface.PathStorage)
	}
	return nil
}

// IsHTTP reports whether an address is an http or https URL with a host.
func IsHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// IsFull reports whether an error is that of a full disk or quota.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// JoinPathIDs writes a list of paths as Lotus does in a URL, with dots between them.
func JoinPathIDs(ids []storiface.PathID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = string(id)
	}
	return strings.Join(names, ".")
}
