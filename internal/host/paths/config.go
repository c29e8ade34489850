package paths

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	pathConfigName = "sectorstore.json"
	repoConfigName = "storage.json"
	// The proofs library finds a cache's files by a pattern that includes its directory.
	globCharacters = `*?[]\`
)

// DefaultWeight is that of a new repo's own path.
const DefaultWeight = pathchoice.DefaultWeight

var (
	minerPattern = regexp.MustCompile(`^[ft]0(0|[1-9]\d{0,18})$`)
)

// repoConfig is storage.json.
type repoConfig struct {
	StoragePaths []repoPath
}

type repoPath struct {
	Path string
}

// InitPath makes dir a path, with a new ID unless config has one. It refuses a
// directory that is a path already.
func InitPath(dir string, config storiface.PathConfig) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	config.ID = cmp.Or(config.ID, storiface.PathID(uuid.NewString()))
	if err := cmp.Or(checkDir(dir), cleanConfig(&config)); err != nil {
		return err
	}
	if !config.CanSeal && !config.CanStore {
		return errors.New("a new path must be for sealing, for storage or for both")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	name := filepath.Join(dir, pathConfigName)
	if !absent(name) {
		return fmt.Errorf("%s is a storage path already: it has a %s", dir, pathConfigName)
	}
	return writeJSON(name, config)
}

// InitRepo writes a repo's storage.json, unless it has one. With a config, the
// repo itself is its first path.
func InitRepo(repo string, config *storiface.PathConfig) error {
	repo, err := filepath.Abs(repo)
	if err != nil || !absent(filepath.Join(repo, repoConfigName)) {
		return err
	}
	if config == nil {
		if err := os.MkdirAll(repo, 0o700); err != nil {
			return err
		}
		return WriteRepoConfig(repo, nil)
	}
	// An earlier start may have been cut off between the two files.
	if absent(filepath.Join(repo, pathConfigName)) {
		if err := InitPath(repo, *config); err != nil {
			return err
		}
	}
	return WriteRepoConfig(repo, []string{repo})
}

// ReadRepoConfig lists the directories in a repo's storage.json.
func ReadRepoConfig(repo string) (dirs []string, err error) {
	var config repoConfig
	if err := readJSON(filepath.Join(repo, repoConfigName), &config); err != nil {
		return nil, err
	}
	for _, entry := range config.StoragePaths {
		dir, err := resolveListed(entry.Path, repo)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(repo, repoConfigName), err)
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// resolveListed accepts one relative directory: Lotus lists a new repo as it was typed.
func resolveListed(dir, repo string) (string, error) {
	repo, err := filepath.Abs(repo)
	if err == nil && filepath.IsLocal(dir) && strings.HasSuffix(repo, "/"+filepath.Clean(dir)) {
		dir = repo
	}
	return resolveDir(dir)
}

// WriteRepoConfig replaces the list of directories in a repo's storage.json.
func WriteRepoConfig(repo string, dirs []string) error {
	config := repoConfig{StoragePaths: make([]repoPath, len(dirs))}
	for i, dir := range dirs {
		config.StoragePaths[i].Path = dir
	}
	return writeJSON(filepath.Join(repo, repoConfigName), config)
}

// ReadPathConfig reads and checks a path's sectorstore.json.
func ReadPathConfig(dir string) (storiface.PathConfig, error) {
	var config storiface.PathConfig
	name := filepath.Join(dir, pathConfigName)
	if err := readJSON(name, &config); errors.Is(err, fs.ErrNotExist) {
		return config, fmt.Errorf("%s has no %s: it is not mounted, or was never initialized", dir, pathConfigName)
	} else if err != nil {
		return config, err
	}
	if err := cleanConfig(&config); err != nil {
		return config, fmt.Errorf("%s: %w", name, err)
	}
	return config, nil
}

// readAttached is ReadPathConfig for a path that was attached before, perhaps by Lotus. A filter's
// value that means nothing must not keep its sectors from being proven, so it only matches nothing.
func readAttached(dir string) (storiface.PathConfig, error) {
	config, err := ReadPathConfig(dir)
	if _, onlyFilter := errors.AsType[filterError](err); onlyFilter {
		return config, nil
	}
	return config, err
}

// A filterError is a value among a path's groups and filters that means nothing.
type filterError struct{ error }

// resolveDir refuses a relative directory, which means one thing to the command
// that names it and another to the daemon.
func resolveDir(dir string) (string, error) {
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("%q is not an absolute directory: write it from /", dir)
	}
	return filepath.Clean(dir), checkDir(dir)
}

func checkDir(dir string) error {
	if strings.ContainsAny(dir, globCharacters) {
		return fmt.Errorf("%q cannot be a storage path: the proofs library would read any of %s in it as a pattern", dir, globCharacters)
	}
	return nil
}

// cleanConfig checks a config, and gives its names the spelling that Lotus compares.
func cleanConfig(config *storiface.PathConfig) error {
	config.ID = cleanID(config.ID)
	if config.MaxStorage > math.MaxInt64 {
		return fmt.Errorf("MaxStorage is above the limit of %s", units.Bytes(math.MaxInt64))
	}
	return cmp.Or(
		sectorfile.CheckPathID(config.ID),
		cleanList("Groups", &config.Groups, cleanGroup),
		cleanList("AllowTo", &config.AllowTo, cleanGroup),
		cleanList("AllowTypes", &config.AllowTypes, cleanType),
		cleanList("DenyTypes", &config.DenyTypes, cleanType),
		cleanList("AllowMiners", &config.AllowMiners, cleanMiner),
		cleanList("DenyMiners", &config.DenyMiners, cleanMiner),
	)
}

func cleanID(id storiface.PathID) storiface.PathID { return storiface.PathID(units.Trim(string(id))) }

// cleanList leaves a wrong value in the list, and names the first.
func cleanList(field string, list *[]string, clean func(string) (string, error)) (first error) {
	var cleaned []string
	for _, typed := range *list {
		value, err := clean(units.Trim(typed))
		if err != nil {
			value, first = typed, cmp.Or[error](first, filterError{fmt.Errorf("%s: %w", field, err)})
		}
		cleaned = append(cleaned, value)
	}
	*list = cleaned
	return first
}

func cleanGroup(name string) (string, error) {
	if name == "" {
		return "", errors.New("a group needs a name")
	}
	return name, nil
}

func cleanType(name string) (string, error) {
	fileType, err := storiface.ParseFileType(strings.ToLower(name))
	return fileType.String(), err
}

func cleanMiner(address string) (string, error) {
	if lower := strings.ToLower(address); minerPattern.MatchString(lower) {
		return lower, nil
	}
	return "", fmt.Errorf("%q is not a miner address such as f01000", address)
}

func writeJSON(name string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	dir := filepath.Dir(name)
	if err := renameio.WriteFile(name, append(text, '\n'), 0o644, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return Sync(dir)
}
