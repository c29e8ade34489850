package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

// locateMiner also knows the older name of MINER_API_INFO.
func locateMiner(c *urfave.Context) (func() (api.Endpoint, error), error) {
	if old := os.Getenv("STORAGE_API_INFO"); old != "" && units.Trim(os.Getenv("MINER_API_INFO")) == "" {
		if err := os.Setenv("MINER_API_INFO", old); err != nil {
			return nil, err
		}
	}
	cli.WarnOfTwoMiners(c, "miner-repo")
	return cli.Miner.Locate(c.Path("miner-repo"))
}

// checkLotusDefaults stops a service file that relies on Lotus's directories
// from starting on an empty repo, or waiting for ever for its miner. They are
// not taken unasked, since Lotus may be running in them.
func checkLotusDefaults(c *urfave.Context) error {
	defaults := [][2]string{{"repo", "~/.lotusworker"}}
	if units.Trim(os.Getenv("MINER_API_INFO")) == "" {
		defaults = append(defaults, [2]string{"miner-repo", "~/.lotusminer"})
	}
	for _, entry := range defaults {
		if flag, theirs := entry[0], entry[1]; !c.IsSet(flag) && !namedPathExists(c.Path(flag)) && namedPathExists(theirs) {
			return fmt.Errorf("there is Lotus's %s, and no %s yet: say which to use with --%s", theirs, c.Path(flag), flag)
		}
	}
	return nil
}

// namedPathExists takes a path as the user wrote it.
func namedPathExists(name string) bool {
	path, err := cli.Path(name)
	return err == nil && osfile.Exists(path)
}

// keepCrashReports appends the report of a crash to a file in dir, if one is named.
func keepCrashReports(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("--panic-reports: %w", err)
	}
	reports, err := os.OpenFile(filepath.Join(dir, "worker-crashes.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("--panic-reports: %w", err)
	}
	defer reports.Close()
	return debug.SetCrashOutput(reports, debug.CrashOptions{})
}
