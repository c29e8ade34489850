package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// A call that the miner has given up may go on at any time, on a host that shares
// the path: it may only have been frozen. No lock keeps it out, and no question to
// the miner does, since it may freeze again just after the answer.
//
// So a call reaches a file only through a directory of its own, its fence. It
// creates the file there, changes it through a link there, and takes or gives
// Lotus's name only by a rename out of or into there. The next call on that file
// renames the directory away, and from then on every step of the old call fails.
//
// A call lists the fences that it finds, makes its own, and only then asks whether
// the miner waits for it. A yes proves that the listed ones are older, and that any
// later call will find this one. So no call ever revokes its successor.

// ErrGivenUp ends a call whose result would not count. It is no fault of the sector's.
var ErrGivenUp = &storiface.CallError{Code: storiface.ErrTempUnknown, Message: "the miner has given the call up"}

// replacedName is where, in a fence, the file that had Lotus's name waits to be disposed of.
const replacedName = "replaced"

// A fence is one call's way to one file on one path.
type fence struct {
	local *Local
	fenceDir
	// inUse keeps this host's sweeps away from the directory.
	inUse *reservation
	// revoked are the fences of earlier calls, whose children may still have the file open.
	revoked []fenceDir
}

// fenceOf names a call's fence, whether or not its directory exists.
func (l *Local) fenceOf(call uuid.UUID, p *localPath, file sectorfile.ID) *fence {
	dir := fenceDir{path: p, file: file, call: call, owner: l.owner}
	return &fence{local: l, fenceDir: dir, inUse: p.addReservation(file, dir.name(), 0, true)}
}

// raiseFence shuts earlier calls out of a file. copies are those that the index lists.
func (l *Local) raiseFence(ctx context.Context, call uuid.UUID, p *localPath, file sectorfile.ID, copies []storiface.SectorStorageInfo) (*fence, error) {
	if err := cmp.Or(p.ask(hangLimit, p.checkMounted), l.permit()); err != nil {
		return nil, err
	}
	earlier, err := p.fenceDirs(file.Type)
	if err != nil {
		return nil, err
	}
	earlier = slices.DeleteFunc(earlier, func(d fenceDir) bool { return d.file != file })
	// A fence that is left shows that a call got as far as the name, if not as far as declaring it.
	if len(earlier) == 0 && p.hasForeign(file, copies) {
		return nil, &ForeignError{Path: p.id, Type: file.Type, name: file.In(p.dir)}
	}

	f := l.fenceOf(call, p, file)
	err = p.makeDir(f.name(), 0o755)
	if err == nil {
		err = l.checkWanted(ctx, f.callID())
	}
	for _, d := range earlier {
		if err == nil && d != f.fenceDir {
			err = f.revoke(d)
		}
	}
	if err != nil {
		f.lower()
		return nil, err
	}
	return f, nil
}

// hasForeign reports whether a path has a file that the miner does not list. The
// miner deletes its own old copies before it sends a call, so this one is another's.
// In a directory that two paths share, the file may be listed for the other.
func (p *localPath) hasForeign(file sectorfile.ID, copies []storiface.SectorStorageInfo) bool {
	if transfer.IsListed(copies, p.id) || absent(file.In(p.dir)) {
		return false
	}
	return !slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return p.isSignedBy(file.Type, c.ID) })
}

// revoke leaves the directory as a fence of no call, so that it still warns of
// an open file if this call ends before it has dealt with that.
func (f *fence) revoke(earlier fenceDir) error {
	revoked := fenceDir{path: f.path, file: f.file, call: uuid.New(), owner: revokedOwner}
	switch err := os.Rename(earlier.name(), revoked.name()); {
	case errors.Is(err, fs.ErrNotExist):
		return nil // its call has just ended
	case err != nil:
		return err
	}
	log.Infow("an earlier call is shut out of a file", "file", f.file.String(), "path", f.path.id, "call", earlier.call)
	f.revoked = append(f.revoked, revoked)
	return nil
}

// discardRevoked deletes the earlier calls' fences. Call it once those calls no longer share an inode with the file.
func (f *fence) discardRevoked() {
	for _, d := range f.revoked {
		d.discard()
	}
	f.revoked = nil
}

func (f *fence) public() string { return f.file.In(f.path.dir) }

// check fails once a later call has revoked the fence.
func (f *fence) check() error {
	if absent(f.name()) {
		return cmp.Or[error](f.path.checkMounted(), ErrGivenUp)
	}
	return nil
}

// clear frees Lotus's name, and disposes of the file that had it.
func (f *fence) clear(why transfer.Removal) error {
	replaced := filepath.Join(f.name(), replacedName)
	if err := os.Rename(f.public(), replaced); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := cmp.Or(f.check(), f.path.dispose(f.file, replaced, why)); err != nil {
		return err
	}
	f.discardRevoked()
	return nil
}

// publish gives the private file Lotus's name, unless another program has taken that meanwhile.
func (f *fence) publish() error {
	if err := renameExclusive(f.private(), f.public()); err != nil {
		return cmp.Or(f.check(), err)
	}
	return syncParents(f.public())
}

// symlink is a variable so that a test can stand in for a file system that has none.
var symlink = os.Symlink

// link lets the call change the file in place. A child of an earlier call may
// have mapped it, and needs no name to write on, so then it first gets a new inode.
// A cache needs none: each task deletes the entries that it is about to write.
func (f *fence) link(ctx context.Context) error {
	if len(f.revoked) > 0 && !f.file.IsDir() {
		if err := duplicateOne(ctx, f.public(), f.private(), false); err != nil {
			return err
		}
		if err := Sync(f.private()); err != nil {
			return err
		}
		if err := os.Rename(f.private(), f.public()); err != nil {
			return err
		}
	}
	f.discardRevoked()
	err := symlink(f.public(), f.private())
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EPERM) {
		log.Warnw("this path has no symbolic links, so a task that is given up can still open its files", "path", f.path.id)
		return nil
	}
	return err
}

// hasOwnFile reports whether the private name is a file of the call's, and not a link or nothing.
func (f *fence) hasOwnFile() bool {
	info, err := os.Lstat(f.private())
	return err == nil && info.Mode().Type() != fs.ModeSymlink
}

// lower deletes the fence with all that is private to it.
func (f *fence) lower() {
	f.discard()
	f.inUse.free()
}

// keepUntilDeclared ends a call whose file has Lotus's name, but may not be listed. The
// directory stays until the file is declared, so that it cannot pass for a foreign one.
func (f *fence) keepUntilDeclared() {
	f.path.markUnscanned()
	f.inUse.free()
}

// renameExclusive refuses a name that is taken. NFS cannot do that in one step.
func renameExclusive(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		if absent(to) {
			return os.Rename(from, to)
		}
		err = unix.EEXIST
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// callState is api.CallUnknown under a miner that cannot tell, such as lotus-miner.
func (l *Local) callState(ctx context.Context, call storiface.CallID) (api.CallState, error) {
	if l.peers.Index.StorageCallState == nil || l.lacksCallState.Load() {
		return api.CallUnknown, nil
	}
	state, err := l.peers.Index.StorageCallState(ctx, call)
	if errors.Is(err, api.ErrUnsupported) {
		l.lacksCallState.Store(true)
		return api.CallUnknown, nil
	} else if err != nil {
		return api.CallUnknown, fmt.Errorf("asking whether the call still counts: %w", err)
	}
	return state, nil
}

// checkWanted fails unless the miner waits for the call. Ask it before the call takes a file over.
func (l *Local) checkWanted(ctx context.Context, call storiface.CallID) error {
	state, err := l.callState(ctx, call)
	if state == api.CallOver || state == api.CallReinstatable {
		return ErrGivenUp
	}
	return err
}

// checkMayCount also passes a call that may be reinstated. Ask it before the call gives its files Lotus's names.
func (l *Local) checkMayCount(ctx context.Context, call storiface.CallID) error {
	state, err := l.callState(ctx, call)
	if state == api.CallOver {
		return ErrGivenUp
	}
	return err
}
