package parents

const (
	// lanes is how many nodes' random numbers are drawn at once.
	lanes = 8
	// A ChaCha block has 16 words of 32 bits, and a node's draws take two blocks.
	blockWords, streamBlocks = 16, 2
	// A block's input has four constants, the seed, the node and the block's number, in that order.
	seedWord, nodeWord, counterWord = 4, 11, 12
)

// A laneBlock is a block for each lane, word by word, as vector registers hold them.
type laneBlock = [blockWords][lanes]uint32

// streams are the random numbers of consecutive nodes, one node to a lane.
type streams struct {
	graph  *Graph
	inputs [streamBlocks]laneBlock
	words  [streamBlocks * blockWords][lanes]uint32
}

func (g *Graph) newStreams() *streams {
	s := &streams{graph: g}
	input := [blockWords]uint32{c0, c1, c2, c3}
	copy(input[seedWord:], g.seed[:])
	for block := range s.inputs {
		input[counterWord] = uint32(block)
		for i, word := range input {
			for lane := range lanes {
				s.inputs[block][i][lane] = word
			}
		}
	}
	return s
}

// drawEach is draw without vector instructions.
func (s *streams) drawEach(first uint64) {
	for lane := range lanes {
		for i, number := range s.graph.draw(first + uint64(lane)) {
			s.words[2*i][lane], s.words[2*i+1][lane] = uint32(number), uint32(number>>32)
		}
	}
}

// number is one of a lane's draws.
func (s *streams) number(lane, i int) uint64 { return join(s.words[2*i][lane], s.words[2*i+1][lane]) }
