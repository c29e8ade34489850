package pipeline

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	maxFiles          = 4096
	maxFileNameLength = 4096

	randomnessLength = 32
)

// plan checks a request and returns its sectors, which have no numbers yet.
func plan(request api.SealRequest, size abi.SectorSize) ([]sector.Record, error) {
	count := request.Count
	if len(request.Files) > 0 && count <= 1 {
		count = 1
	} else if len(request.Files) > 0 {
		return nil, errors.New("files go into one sector, so the count cannot be more")
	}
	if count < 1 || count > sector.MaxCount {
		return nil, fmt.Errorf("the count is %d, and must be from 1 to %d", count, sector.MaxCount)
	}
	proof, err := chooseProof(request.Proof, size)
	if err != nil {
		return nil, err
	}
	pieces, err := layOut(request.Files, size)
	if err != nil {
		return nil, err
	}

	sectors := make([]sector.Record, count)
	for i := range sectors {
		s := sector.Record{ProofType: proof, Priority: request.Priority, Step: sector.StepAddPiece, Pieces: pieces}
		if s.Ticket, err = draw("ticket", request.Ticket, size); err != nil {
			return nil, err
		}
		if clean(request.Seed) != api.Later {
			if s.Seed, err = draw("seed", request.Seed, size); err != nil {
				return nil, err
			}
			if err := checkSeed(s.Seed); err != nil {
				return nil, err
			}
		}
		sectors[i] = s
	}
	return sectors, nil
}

// sealProofs has, by sector size, the proofs that can be sealed: V1_1, V1, and synthetic V1_1.
var sealProofs = map[abi.SectorSize][3]abi.RegisteredSealProof{
	2 << 10:   {abi.RegisteredSealProof_StackedDrg2KiBV1_1, abi.RegisteredSealProof_StackedDrg2KiBV1, abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep},
	8 << 20:   {abi.RegisteredSealProof_StackedDrg8MiBV1_1, abi.RegisteredSealProof_StackedDrg8MiBV1, abi.RegisteredSealProof_StackedDrg8MiBV1_1_Feat_SyntheticPoRep},
	512 << 20: {abi.RegisteredSealProof_StackedDrg512MiBV1_1, abi.RegisteredSealProof_StackedDrg512MiBV1, abi.RegisteredSealProof_StackedDrg512MiBV1_1_Feat_SyntheticPoRep},
	32 << 30:  {abi.RegisteredSealProof_StackedDrg32GiBV1_1, abi.RegisteredSealProof_StackedDrg32GiBV1, abi.RegisteredSealProof_StackedDrg32GiBV1_1_Feat_SyntheticPoRep},
	64 << 30:  {abi.RegisteredSealProof_StackedDrg64GiBV1_1, abi.RegisteredSealProof_StackedDrg64GiBV1, abi.RegisteredSealProof_StackedDrg64GiBV1_1_Feat_SyntheticPoRep},
}

// CheckSectorSize refuses a size that Filecoin does not have.
func CheckSectorSize(size abi.SectorSize) error {
	if _, ok := sealProofs[size]; !ok {
		return fmt.Errorf("%s is not a sector size: use 2KiB, 8MiB, 512MiB, 32GiB or 64GiB", units.Bytes(uint64(size)))
	}
	return nil
}

func chooseProof(wanted *abi.RegisteredSealProof, size abi.SectorSize) (abi.RegisteredSealProof, error) {
	known := sealProofs[size]
	if wanted == nil {
		return known[0], nil
	}
	if !slices.Contains(known[:], *wanted) {
		return 0, fmt.Errorf("proof type %d cannot be sealed here: %s sectors take %d (V1_1), %d (V1) or %d (synthetic)", *wanted, size.ShortString(), known[0], known[1], known[2])
	}
	return *wanted, nil
}

func layOut(files []api.File, size abi.SectorSize) ([]sector.Piece, error) {
	if len(files) > maxFiles {
		return nil, fmt.Errorf("%d files are more than the %d that a sector takes", len(files), maxFiles)
	}
	lengths := make([]int64, len(files))
	for i, file := range files {
		holds := int64(abi.PaddedPieceSize(size).Unpadded())
		switch {
		case len(file.Name) > maxFileNameLength:
			return nil, fmt.Errorf("a file's name is longer than %d bytes", maxFileNameLength)
		case file.Size <= 0:
			return nil, fmt.Errorf("%q is empty", file.Name)
		case file.Size > holds:
			return nil, fmt.Errorf("%q is too large: it has %d bytes, and a %s sector holds %d", file.Name, file.Size, size.ShortString(), holds)
		}
		lengths[i] = file.Size
	}

	slots, err := piece.Layout(size, lengths)
	if err != nil && fitsLargestFirst(size, lengths) {
		err = fmt.Errorf("%w; they fit with the largest first, and `miner pieces add` finds that order by itself", err)
	}
	pieces := make([]sector.Piece, len(slots))
	for i, slot := range slots {
		pieces[i] = sector.Piece{Offset: slot.Offset, Size: slot.Size}
		if slot.File != piece.Filler {
			pieces[i].Name, pieces[i].Length = files[slot.File].Name, files[slot.File].Size
		}
	}
	return pieces, err
}

func fitsLargestFirst(size abi.SectorSize, lengths []int64) bool {
	_, err := piece.Layout(size, slices.SortedFunc(slices.Values(lengths), func(a, b int64) int { return cmp.Compare(b, a) }))
	return err == nil
}

func clean(r api.Randomness) api.Randomness {
	return api.Randomness(strings.ToLower(units.Trim(string(r))))
}

func draw(what string, r api.Randomness, size abi.SectorSize) ([]byte, error) {
	r = clean(r)
	if r == "" && size > sector.LargestForTests {
		return nil, fmt.Errorf("a %s sector needs a --%s: with a made-up one it is worthless on chain (say --%[2]s random to go on anyway)", size.ShortString(), what)
	}
	if r == "" || r == api.Random {
		value := make([]byte, randomnessLength)
		_, err := rand.Read(value)
		return value, err
	}
	return parseRandomness(what, r)
}

func parseRandomness(what string, r api.Randomness) ([]byte, error) {
	digits := strings.TrimPrefix(string(r), "0x")
	value, err := hex.DecodeString(digits)
	if _, notHex := errors.AsType[hex.InvalidByteError](err); notHex {
		return nil, fmt.Errorf("the %s is neither hex digits nor the word random", what)
	}
	if len(digits) != 2*randomnessLength {
		return nil, fmt.Errorf("the %s has %d hex digits, and must have %d (%d bytes)", what, len(digits), 2*randomnessLength, randomnessLength)
	}
	return value, nil
}

func checkSeed(seed []byte) error {
	if len(seed) != randomnessLength {
		return fmt.Errorf("the seed has %d bytes, and must have %d (%d hex digits)", len(seed), randomnessLength, 2*randomnessLength)
	}
	if slices.Max(seed) == 0 {
		return errors.New("the seed is all zeros, which C2 refuses")
	}
	return nil
}
