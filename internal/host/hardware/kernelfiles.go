package hardware

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// rootFS is the file system under which /proc, /sys and /etc are read.
// Functions take it as an argument, so that tests can describe other machines.
func rootFS() fs.FS { return os.DirFS("/") }

// readText returns a file's trimmed content, or "" if it cannot be read. Most
// kernel files are optional, and those of a process vanish with it.
func readText(root fs.FS, name string) string {
	content, err := fs.ReadFile(root, name)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(content))
}

// readNumber reads a file that holds one unsigned number. The kernel's ways of
// saying "none", such as "max" and -1, are not ok.
func readNumber(root fs.FS, name string) (n uint64, ok bool) {
	n, err := strconv.ParseUint(readText(root, name), 10, 64)
	return n, err == nil
}

// readCounters reads lines of the form "name 1" or "name: 1 kB", the latter
// in bytes. It skips all other lines.
func readCounters(root fs.FS, name string) map[string]uint64 {
	counters := map[string]uint64{}
	for line := range strings.Lines(readText(root, name)) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		n, err := strconv.ParseUint(fields[1], 10, 64)
		if err != nil {
			continue
		}
		if fields[len(fields)-1] == "kB" {
			n *= 1024
		}
		counters[strings.TrimSuffix(fields[0], ":")] = n
	}
	return counters
}

// entryNames lists a directory in order. A missing one is empty.
func entryNames(root fs.FS, dir string) []string {
	entries, _ := fs.ReadDir(root, dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// numberedChildren returns N for each entry of dir that is named prefix + N.
func numberedChildren(root fs.FS, dir, prefix string) []int {
	var numbers []int
	for _, name := range entryNames(root, dir) {
		suffix, ok := strings.CutPrefix(name, prefix)
		if n, err := strconv.Atoi(suffix); ok && err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
