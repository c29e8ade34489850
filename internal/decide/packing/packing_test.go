package packing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

const height abi.ChainEpoch = 1_000_000

var (
	now   = time.Unix(1e9, 0)
	rules = Rules{SectorSize: 2048, MaxPieces: 256, Wait: 6 * time.Hour, SealTime: 720}
)

func numbered(pieces ...Piece) []Piece {
	for i := range pieces {
		if pieces[i].ID = int64(i + 1); pieces[i].Added.IsZero() {
			pieces[i].Added = now
		}
	}
	return pieces
}

func describe(sectors []Sector) string {
	var all [][]int64
	for _, s := range sectors {
		var ids []int64
		for _, p := range s.Pieces {
			ids = append(ids, p.ID)
		}
		all = append(all, ids)
	}
	return fmt.Sprint(all)
}

func TestWhenASectorStarts(t *testing.T) {
	short, long := Terms{TermMin: 180 * Day, TermMax: 300 * Day}, Terms{Duration: 400 * Day}
	for name, test := range map[string]struct {
		pieces []Piece
		want   string
	}{
		"not while it has room": {numbered(Piece{Size: 1024}, Piece{Size: 512}), "[]"},
		"once it is full, in whatever order they came": {
			numbered(Piece{Size: 128}, Piece{Size: 1024}, Piece{Size: 256}, Piece{Size: 128}, Piece{Size: 512}, Piece{Size: 128}), "[[2 5 3 1 4]]",
		},
		"once its oldest piece has waited": {numbered(Piece{Size: 128, Added: now.Add(-rules.Wait)}, Piece{Size: 512}), "[[2 1]]"},
		"when it is flushed":               {numbered(Piece{Size: 128, Hurry: true}), "[[1]]"},
		"not for a deadline that is far":   {numbered(Piece{Size: 128, Terms: Terms{Deadline: height + 1440}}), "[]"},
		"for one that is near":             {numbered(Piece{Size: 128, Terms: Terms{Deadline: height + 1439}}), "[[1]]"},
		"the most urgent first": {
			numbered(Piece{Size: 2048}, Piece{Size: 2048, Terms: Terms{Deadline: height + 9000}}, Piece{Size: 2048, Terms: Terms{Deadline: height + 5000}}), "[[3] [2] [1]]",
		},
		"with terms that exclude each other kept apart": {
			numbered(Piece{Size: 1024, Terms: short}, Piece{Size: 1024, Terms: long}, Piece{Size: 1024, Terms: long}, Piece{Size: 1024, Terms: short}), "[[1 4] [2 3]]",
		},
	} {
		if got := describe(rules.Plan(test.pieces, now, height)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// mixes give the logarithm of a piece's size, for a 32GiB sector.
var mixes = map[string]func(*rand.Rand) int{
	"all sizes":    func(r *rand.Rand) int { return 7 + r.IntN(29) },
	"from 1MiB":    func(r *rand.Rand) int { return 20 + r.IntN(16) },
	"large":        func(r *rand.Rand) int { return 30 + r.IntN(6) },
	"mostly small": func(r *rand.Rand) int { return 10 + min(r.IntN(25), r.IntN(25)) },
}

func mixed(seed uint64, count int, class func(*rand.Rand) int) (pieces []Piece, total int64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range count {
		size := abi.PaddedPieceSize(1) << class(random)
		pieces, total = append(pieces, Piece{Size: size}), total+int64(size)
	}
	return numbered(pieces...), total
}

// The pieces arrive in lots, and each full sector leaves at once, as in the miner.
func TestTenThousandPiecesTakeAtMostOneSectorMoreThanTheirSum(t *testing.T) {
	const size = 32 << 30
	rules := Rules{SectorSize: size, MaxPieces: 256, Wait: time.Hour}
	for name, class := range mixes {
		for seed, lot := range []int{10_000, 1000, 37} {
			pieces, total := mixed(uint64(seed), 10_000, class)
			var waiting []Piece
			var sectors []Sector
			for arrived := range slices.Chunk(pieces, lot) {
				started := rules.Plan(append(waiting, arrived...), now, height)
				sectors, waiting = append(sectors, started...), without(append(slices.Clone(waiting), arrived...), started)
			}
			sectors = append(sectors, rules.Plan(waiting, now.Add(rules.Wait), height)...)
			least := max(int((total+size-1)/size), (len(pieces)+255)/256)
			t.Logf("%s in lots of %d: %d sectors, of at least %d", name, lot, len(sectors), least)
			if left := without(pieces, sectors); len(sectors) > least+1 || len(left) > 0 {
				t.Errorf("%s in lots of %d: %d sectors where %d are needed, and %d pieces left", name, lot, len(sectors), least, len(left))
			}
		}
	}
}

func without(pieces []Piece, sectors []Sector) []Piece {
	placed := map[int64]bool{}
	for _, s := range sectors {
		for _, p := range s.Pieces {
			placed[p.ID] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(pieces), func(p Piece) bool { return placed[p.ID] })
}

func TestEverySectorFitsAndHasAnEndThatSuitsItsPiecesFromThenOn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	days := func(most int) abi.ChainEpoch { return abi.ChainEpoch(random.IntN(most)) * Day }
	var pieces []Piece
	for len(pieces) < 2000 {
		terms := Terms{End: height + days(900), Duration: days(600)}
		if random.IntN(2) == 0 {
			terms = Terms{TermMin: ShortestTerm + days(600)}
			terms.TermMax = terms.TermMin + days(200)
		}
		if terms.Check(height, 0) == nil {
			pieces = append(pieces, Piece{Size: 128 << random.IntN(5), Terms: terms, Hurry: true})
		}
	}
	var placed int
	for _, s := range rules.Plan(numbered(pieces...), now, height) {
		placed += len(s.Pieces)
		for _, at := range []abi.ChainEpoch{height, height + days(400)} {
			var end abi.ChainEpoch
			var offset abi.PaddedPieceSize
			for _, p := range s.Pieces {
				earliest, _ := p.Terms.Ends(at)
				if end = max(end, earliest); offset%p.Size != 0 || offset+p.Size > 2048 {
					t.Fatalf("%s has a piece out of place", describe([]Sector{s}))
				}
				offset += p.Size
			}
			for _, p := range s.Pieces {
				if life := end - at; end < p.Terms.End || life < p.Terms.Duration || life < p.Terms.TermMin+Day || (p.Terms.TermMax > 0 && life > p.Terms.TermMax) {
					t.Fatalf("at %d, the end %d does not suit %+v", at, end, p.Terms)
				}
			}
		}
	}
	if placed != len(pieces) {
		t.Errorf("%d of %d pieces were placed", placed, len(pieces))
	}
}

func TestTermsThatCannotBeMetAreNamed(t *testing.T) {
	for want, terms := range map[string]Terms{
		"had to be on chain by epoch 1000000":       {Deadline: height},
		"in 719 epochs, and sealing takes 720":      {Deadline: height + 719},
		"is not after its start":                    {Deadline: height + 5000, End: height + 4000},
		"last 212 days, and its allocation allows":  {TermMin: ShortestTerm, TermMax: 200 * Day},
		"last 1300 days, and the chain allows":      {End: height + 1300*Day},
		"last 1401 days, and the chain allows":      {TermMin: 1400 * Day, TermMax: 1800 * Day},
		"shortest and longest terms are 100 epochs": {TermMin: 300 * Day, TermMax: 300*Day + 100},
	} {
		if err := terms.Check(height, 720); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want %q", terms, err, want)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	pieces, _ := mixed(1, 100_000, mixes["all sizes"])
	for b.Loop() {
		Rules{SectorSize: 32 << 30, MaxPieces: 256}.Plan(slices.Clone(pieces), now, height)
	}
}
