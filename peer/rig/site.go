package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Actor is the miner whose sectors every site seals.
const Actor abi.ActorID = 1000

var hosts atomic.Uint32

// A Site is the directory and the environment that one test's programs share.
// Our programs find no Groth parameters there until UseParams is called.
type Site struct {
	t   testing.TB
	dir string
	env []string
}

// NewSite starts nothing yet.
func NewSite(t testing.TB) *Site {
	if os.Getenv(gatewayVariable) == "" || os.Getenv(isolationVariable) == "" {
		t.Fatal("TestMain must call rig.Main")
	}
	s := &Site{t: t, dir: t.TempDir()}
	// Nothing else is inherited, so that no MINER_API_INFO can lead to a real miner.
	s.env = []string{
		"HOME=" + s.dir,
		"TMPDIR=" + s.dir,
		"SEALYARD_LOCK_DIR=" + s.Path("locks"),
		"FIL_PROOFS_PARAMETER_CACHE=" + s.Path("official-params"),
		"CUDA_VISIBLE_DEVICES=-1",
	}
	for _, name := range []string{"PATH", gatewayVariable, parentsVariable, "SEALYARD_PC1_ENGINE", "SEALYARD_PC1_PASSES"} {
		s.env = append(s.env, name+"="+os.Getenv(name))
	}
	return s
}

// UseParams shows the development parameters to our programs that start from now on.
func (s *Site) UseParams() { s.env = append(s.env, paramsVariable+"="+os.Getenv(paramsVariable)) }

// CopyParams returns the variable that shows a program of Lotus's its own copy
// of the development parameters whose names match a pattern.
func (s *Site) CopyParams(pattern string) string {
	s.t.Helper()
	files, err := filepath.Glob(filepath.Join(os.Getenv(paramsVariable), pattern))
	Must(s.t, err)
	dir := s.t.TempDir()
	for _, file := range files {
		content, err := os.ReadFile(file)
		Must(s.t, err)
		Must(s.t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o600))
	}
	return "FIL_PROOFS_PARAMETER_CACHE=" + dir
}

// Path names something in the site's directory, where each daemon's repo bears its name.
func (s *Site) Path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

// Shell runs a program in the site's directory.
func (s *Site) Shell(program Program) Shell {
	s.t.Helper()
	binary, err := filepath.Abs(filepath.Join(Root, string(program)))
	Must(s.t, err)
	if _, err := os.Stat(binary); err != nil {
		s.t.Fatalf("%s is not built: run this through make, from the repository's root", program)
	}
	return Shell{t: s.t, binary: binary, dir: s.dir, env: s.env}
}

// Context ends with the test, or once a step has taken too long.
func (s *Site) Context() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), Patience)
	s.t.Cleanup(cancel)
	return ctx
}

// Address returns a free host:port. lotus-worker cannot listen on port 0, and a
// host of its own keeps any other daemon from taking the port meanwhile.
func (s *Site) Address() string {
	s.t.Helper()
	n := hosts.Add(1)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 2+os.Getpid()%250, n/250%256, 1+n%250))
	Must(s.t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// File writes bytes that depend on its name only, and returns them.
func (s *Site) File(name string, size int) []byte {
	s.t.Helper()
	var seed [32]byte
	copy(seed[:], name)
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(content) // never fails
	Must(s.t, os.WriteFile(s.Path(name), content, 0o600))
	return content
}

// FilesOf lists a sector's files in every repo, as "miner/sealed" and so on.
func (s *Site) FilesOf(number abi.SectorNumber) []string {
	s.t.Helper()
	found, err := filepath.Glob(s.Path("*", "*", storiface.SectorName(abi.SectorID{Miner: Actor, Number: number})))
	Must(s.t, err)
	for i, path := range found {
		found[i] = strings.TrimPrefix(filepath.Dir(path), s.dir+"/")
	}
	return found
}
