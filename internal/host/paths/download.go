package paths

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// Download brings a sector's files from outside the cluster, in place of any
// copies that it has. A location gets its own headers, and never our token.
// Nothing is declared or deleted until all of the files have arrived.
func (l *Local) Download(ctx context.Context, call uuid.UUID, ref storiface.SectorRef, kind storiface.PathType, from map[storiface.SectorFileType]storiface.SectorLocation) error {
	var types storiface.SectorFileType
	for _, fileType := range slices.Sorted(maps.Keys(from)) {
		if err := sectorfile.CheckOneType(fileType); err != nil {
			return err
		}
		if from[fileType].Local {
			continue
		}
		if !sectorfile.IsHTTP(from[fileType].URL) {
			return fmt.Errorf("the location of the %s file is not an http or https URL", fileType)
		}
		types |= fileType
	}
	_, err := l.receiveFiles(ctx, call, ref, types, kind, true, func(f fetcher, in *incomingFile) error {
		in.copyTo = func(target string) error {
			return f.peers.Download(ctx, from[in.file.Type], in.file, f.sectorSize, target)
		}
		return f.reserveFor(in, f.requestFor(in))
	})
	return err
}
