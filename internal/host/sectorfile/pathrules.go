package sectorfile

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"syscall"

	"github.com/sealyard/sealyard/storiface"
)

// ErrNoSpace means that no path may take a file, that none has room for it,
// or that a disk filled up under it.
var ErrNoSpace = errors.New("no space")

// MaxSharers is the most IDs that a path's report lists in SharedWith.
const MaxSharers = 30

// An ID goes into URLs, where dots separate one from the next.
var idPattern = regexp.MustCompile(`^[\w-]{1,128}$`)

// CheckPathID refuses an ID that is not safe in a URL or a file name.
func CheckPathID(id storiface.PathID) error {
	if !idPattern.MatchString(string(id)) {
		return fmt.Errorf("%.200q is not a path ID: use a UUID", id)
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

// PathScore ranks paths for a new file. The scheduler predicts the choice by the same rule.
func PathScore(stat storiface.FsStat, weight uint64) float64 {
	return float64(stat.Available) * float64(weight)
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
