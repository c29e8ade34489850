package params

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

var errInsecureTooLarge = fmt.Errorf("insecure parameters are refused for sectors above %s", largestInsecure.ShortString())

func (s supply) find(circuit Circuit, size abi.SectorSize, use Use) Set {
	c, err := s.manifest.subject(circuit, size)
	if err != nil {
		return unusable(err.Error())
	}
	var damage string
	for _, locate := range []func() (string, error){officialDir, insecureDir} {
		dir, err := locate()
		if err != nil {
			continue // such a directory holds nothing, and Generate or Fetch says why
		}
		set, err := c.inspect(dir, use)
		if err == nil {
			return set
		}
		if !errors.Is(err, fs.ErrNotExist) {
			damage = cmp.Or(damage, fmt.Sprintf(" (in %s, %v)", dir, err))
		}
	}
	return unusable(fmt.Sprintf("no %s for %s sectors%s: %s", circuit.Describe(use), size.ShortString(), damage, c.advice(use)))
}

// inspect returns the set in dir, or what is wrong with it.
func (c subject) inspect(dir string, use Use) (Set, error) {
	key, err := readKey(filepath.Join(dir, c.keyName))
	if err != nil {
		return Set{}, err
	}
	status := storiface.ParamsStatus{Digest: digest(key)}
	status.Insecure = status.Digest != c.officialDigest
	if status.Insecure && c.size > largestInsecure {
		return Set{}, fmt.Errorf("the key is not the official one, and %w", errInsecureTooLarge)
	}
	if use == Proving {
		if err := checkParams(filepath.Join(dir, c.paramsName), key); err != nil {
			return Set{}, err
		}
	}
	return Set{ParamsStatus: status, Dir: dir}, nil
}

func unusable(problem string) Set {
	return Set{ParamsStatus: storiface.ParamsStatus{Problem: problem}}
}

func (c subject) advice(use Use) string {
	if c.size > largestInsecure {
		return "run " + c.command("fetch", use)
	}
	return fmt.Sprintf("run %s, or for development %s", c.command("fetch", use), c.command("generate", use))
}

func (c subject) command(verb string, use Use) string {
	command := fmt.Sprintf("%s params %s --sector-size %s", use.Program(), verb, c.size.ShortString())
	if c.circuit != Seal {
		command += " --circuits " + string(c.circuit)
	}
	return "`" + command + "`"
}
