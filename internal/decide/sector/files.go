package sector

import (
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

const (
	noFiles  = storiface.FTNone
	unsealed = storiface.FTUnsealed
	// sectorKey is the sealed file. After a snap update, it is the key that the update is encoded with.
	sectorKey = storiface.FTSealed
	cache     = storiface.FTCache
	replica   = storiface.FTSealed | storiface.FTCache
	updated   = storiface.FTUpdate | storiface.FTUpdateCache

	// AllFiles are those that a sector can have.
	AllFiles = unsealed | replica | updated
)

// Content gives what the sector's unsealed file holds, which a snap update replaces.
func (r *Record) Content() (pieces []Piece, commD string) {
	if r.Update != nil {
		return r.Update.Pieces, r.Update.CommD
	}
	return r.Pieces, r.CommD
}

// DataPieces leaves out the fillers.
func (r *Record) DataPieces() []Piece {
	pieces, _ := r.Content()
	return slices.DeleteFunc(slices.Clone(pieces), func(p Piece) bool { return p.Length == 0 })
}

// HasData reports whether the sector holds any file.
func (r *Record) HasData() bool {
	pieces, _ := r.Content()
	return slices.ContainsFunc(pieces, func(p Piece) bool { return p.Length > 0 })
}

// PieceInfos gives pieces as the proofs take them.
func PieceInfos(pieces []Piece) []abi.PieceInfo {
	infos := make([]abi.PieceInfo, len(pieces))
	for i, p := range pieces {
		infos[i] = abi.PieceInfo{Size: p.Size, PieceCID: p.CID}
	}
	return infos
}

// IsUpdated reports whether an update's replica has taken the sealed one's place.
func (r *Record) IsUpdated() bool { return r.Stored.Has(storiface.FTUpdate) }

// Pinned gives the files that are in long-term storage and must stay as they are
// there. Tasks get copies of them, and nothing makes them again by itself.
func (r *Record) Pinned() storiface.SectorFileType { return r.Stored &^ r.remade() }

// remade gives the files that the present flow gets anew, although they may count as stored.
func (r *Record) remade() storiface.SectorFileType { return r.Downloads() | r.rebuilt() }

// LatestCommR is that of the replica which is proven.
func (r *Record) LatestCommR() string {
	if r.IsUpdated() {
		return r.Update.CommR
	}
	return r.CommR
}

// Kept gives the files that go to long-term storage, ours or lotus-miner's. A sector
// with data keeps its unsealed file, so that the data can be read back.
func (r *Record) Kept() storiface.SectorFileType {
	if r.HasData() && !r.Custody.WithoutUnsealed {
		return replica | unsealed
	}
	return replica
}

// Downloads gives the files that are being downloaded.
func (r *Record) Downloads() storiface.SectorFileType { return filesIn(r.Download) }

// decodable gives the stored files from which a sealed sector's data can be had again.
func (r *Record) decodable() storiface.SectorFileType {
	if r.IsUpdated() {
		return updated | cache
	}
	return replica
}

// isStaged reports whether the miner's own copy is the source of the sector's data at present.
func (r *Record) isStaged() bool {
	if r.IsRebuilding() {
		return !r.Pinned().Has(unsealed)
	}
	return r.InFlow() && (r.Stored == noFiles || (r.Update != nil && !r.IsUpdated()))
}

// CanSpareUpload reports whether the miner no longer needs its own copy of the sector's data. It
// keeps that of a sector whose replica could not be read back, since nobody has seen that whole.
func (r *Record) CanSpareUpload() bool {
	stored := r.Stored & r.decodable() & (sectorKey | storiface.FTUpdate)
	return !r.InFlow() && (stored == noFiles || !r.HasData() || r.Checksums[stored] != "")
}

// everFinalized reports whether a finalized cache on a disk can be of this record's making.
func (r *Record) everFinalized() bool {
	now, finalize := r.step(), steps[StepFinalize]
	finalizing := now != nil && now.flow[0] == finalize.flow[0] && now.position >= finalize.position
	return r.Custody.Finalized || finalizing || r.Stored != noFiles || r.Download != nil
}

func (r *Record) everUpdated() bool { return r.Custody.Updated || r.Update != nil }

// IsLocation reports whether a copy of a file on a path is a current one.
func (r *Record) IsLocation(id storiface.PathID, file storiface.SectorFileType) bool {
	return slices.Contains(r.Locations[file], id)
}

// isStoredOn reports whether a copy is a stored file, and not one that a task has borrowed.
func (r *Record) isStoredOn(id storiface.PathID, file storiface.SectorFileType) bool {
	if r.InFlow() {
		return slices.Contains(r.StoredAt[file], id)
	}
	return r.IsLocation(id, file)
}

func (r *Record) isFallback(id storiface.PathID, file storiface.SectorFileType) bool {
	return slices.Contains(r.Custody.Fallback[file], id)
}

func (r *Record) isForeign(id storiface.PathID, file storiface.SectorFileType) bool {
	return r.Custody.Foreign[id].Has(file)
}

// isOurs reports whether the record can account for a copy on a path.
func (r *Record) isOurs(id storiface.PathID, file storiface.SectorFileType) bool {
	return slices.Contains(r.UsedPaths, id) && !r.isForeign(id, file) && (!updated.Has(file) || r.everUpdated())
}

// leftClean reports whether a sealed or removed sector is known to have left nothing on a
// path. A copy that turns up there all the same was put there by hand.
func (r *Record) leftClean(id storiface.PathID) bool {
	return !r.InFlow() && !slices.Contains(r.DirtyPaths, id)
}

// setLocations with no path has every copy of the files become a leftover.
func (r *Record) setLocations(files storiface.SectorFileType, paths ...storiface.PathID) {
	for _, file := range files.Each() {
		r.Locations = r.Locations.with(file, paths)
	}
	r.UsedPaths = union(r.UsedPaths, paths...)
}

func (r *Record) addLocation(file storiface.SectorFileType, paths ...storiface.PathID) {
	r.setLocations(file, union(r.Locations[file], paths...)...)
}

// addStoredLocation has a stored file's copy count, also once the present flow has ended.
func (r *Record) addStoredLocation(file storiface.SectorFileType, id storiface.PathID) {
	r.setForeign(id, r.Custody.Foreign[id]&^file)
	r.addLocation(file, id)
	if paths, ok := r.StoredAt[file]; ok {
		r.StoredAt = r.StoredAt.with(file, union(paths, id))
	}
}

func (r *Record) setForeign(id storiface.PathID, files storiface.SectorFileType) {
	r.Custody.Foreign = withEntry(r.Custody.Foreign, id, files)
}

// editUpdate gives a record an Update of its own, since its copies share theirs.
func (r *Record) editUpdate() *Update {
	r.Update = new(*r.Update)
	return r.Update
}

// editChain does the same for its Chain.
func (r *Record) editChain() *Chain {
	r.Chain = new(*r.Chain)
	return r.Chain
}

// with returns a copy that has other paths for one file, or none.
func (l Locations) with(file storiface.SectorFileType, paths []storiface.PathID) Locations {
	changed := Locations{}
	maps.Copy(changed, l)
	changed[file] = paths
	if len(paths) == 0 {
		delete(changed, file)
	}
	return changed
}

// withEntry returns a copy of a map with one entry changed, or deleted for the zero value.
func withEntry[M ~map[K]V, K, V comparable](old M, key K, value V) M {
	if old[key] == value {
		return old
	}
	var zero V
	changed := M{}
	maps.Copy(changed, old)
	changed[key] = value
	if value == zero {
		delete(changed, key)
	}
	return changed
}

func filesIn[M ~map[storiface.SectorFileType]V, V any](byFile M) (files storiface.SectorFileType) {
	for file := range byFile {
		files |= file
	}
	return files
}

func union(paths []storiface.PathID, more ...storiface.PathID) []storiface.PathID {
	all := slices.Concat(paths, more)
	slices.Sort(all)
	return slices.Compact(all)
}

func except(paths []storiface.PathID, others ...storiface.PathID) []storiface.PathID {
	return slices.DeleteFunc(slices.Clone(paths), func(id storiface.PathID) bool { return slices.Contains(others, id) })
}
