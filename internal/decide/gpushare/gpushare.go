// Package gpushare packs tasks' GPU shares onto devices. The scheduler and the
// worker both use it, so that they agree on what fits.
package gpushare

import (
	"math"
	"slices"
)

// A Share is a part of one or more devices, in millionths of a device. Floats
// would leave a residue (0.1 + 0.3 − 0.1 − 0.3) that blocks a whole GPU.
type Share int64

// Whole is one entire device.
const Whole Share = 1_000_000

// Of converts a GPUUtilization. Any positive value takes some share.
func Of(utilization float64) Share {
	if utilization <= 0 {
		return 0
	}
	return max(1, Share(math.Round(utilization*float64(Whole))))
}

// Devices is the share as a number of devices.
func (s Share) Devices() float64 { return float64(s) / float64(Whole) }

// UnknownMemory is the FreeMemory of a device that does not report any. It
// refuses no task.
const UnknownMemory = math.MaxUint64

// Room is what is left on one healthy device.
type Room struct {
	Device     string
	Free       Share
	FreeMemory uint64
}

// A Slice is what one task holds of one device.
type Slice struct {
	Device string
	Share  Share
	Memory uint64
}

// Fits reports whether Pack would succeed, without allocating.
func Fits(rooms []Room, share Share, memory uint64) bool {
	var whole, partial Share
	for _, room := range rooms {
		switch {
		case room.FreeMemory < memory:
		case room.Free >= Whole:
			whole += Whole
		default:
			partial = max(partial, room.Free)
		}
	}
	return share <= whole+partial
}

// Pack places a share, with memory bytes on each device that it uses. A share
// above one takes whole devices, and the rest from one more. Each part goes to
// the fullest device that has room, which keeps whole devices free; ties go to
// the earlier room.
func Pack(rooms []Room, share Share, memory uint64) (taken []Slice, ok bool) {
	rooms = slices.Clone(rooms)
	for share > 0 {
		part := min(share, Whole)
		best := -1
		for i, room := range rooms {
			if room.Free >= part && room.FreeMemory >= memory && (best < 0 || room.Free < rooms[best].Free) {
				best = i
			}
		}
		if best < 0 {
			return nil, false
		}
		taken = append(taken, Slice{Device: rooms[best].Device, Share: part, Memory: memory})
		rooms = slices.Delete(rooms, best, best+1)
		share -= part
	}
	return taken, true
}
