package parents

import "golang.org/x/sys/cpu"

//go:generate env GOWORK=off go run -C ../../../tools/sdrkernel ./chacha -out ../../internal/proof/parents/chacha_amd64.s -pkg parents

//go:noescape
func chachaRoundsAVX2(state *[16][8]uint32)

// drawLanes is draw for consecutive nodes.
func (g *Graph) drawLanes(first uint64, random *[lanes]draws) {
	if !cpu.X86.HasAVX2 {
		g.drawEach(first, random)
		return
	}
	const keyAt, nodeAt, counterAt = 4, 11, 12
	var initial [16][lanes]uint32
	for lane := range lanes {
		for i, word := range [keyAt]uint32{c0, c1, c2, c3} {
			initial[i][lane] = word
		}
		for i, word := range g.seed {
			initial[keyAt+i][lane] = word
		}
		initial[nodeAt][lane] = uint32(first) + uint32(lane)
	}
	for block, used := range [...]int{chachaBlockSize, len(draws{}) - chachaBlockSize} {
		for lane := range lanes {
			initial[counterAt][lane] = uint32(block)
		}
		state := initial
		chachaRoundsAVX2(&state)
		for i := range used {
			for lane := range lanes {
				random[lane][block*chachaBlockSize+i] = join(state[2*i][lane]+initial[2*i][lane], state[2*i+1][lane]+initial[2*i+1][lane])
			}
		}
	}
}
