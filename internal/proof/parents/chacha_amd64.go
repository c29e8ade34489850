package parents

import "golang.org/x/sys/cpu"

//go:generate env GOWORK=off go run -C ../../../tools/sdrkernel ./chacha -out ../../internal/proof/parents/chacha_amd64.s -pkg parents

//go:noescape
func chacha8AVX2(output, input *[16][8]uint32)

// draw computes the streams of consecutive nodes.
func (s *streams) draw(first uint64) {
	if !cpu.X86.HasAVX2 {
		s.drawEach(first)
		return
	}
	for lane := range lanes {
		s.inputs[0][nodeWord][lane] = uint32(first) + uint32(lane)
	}
	s.inputs[1][nodeWord] = s.inputs[0][nodeWord]
	for block := range s.inputs {
		chacha8AVX2((*laneBlock)(s.words[block*blockWords:]), &s.inputs[block])
	}
}
