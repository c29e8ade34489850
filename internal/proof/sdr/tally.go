package sdr

// A tally is a checksum of labels that does not depend on their order, so that labels
// can be counted as they are made and again as they are used. It sums their 64-bit
// words, and also those words' upper halves: a label is used eight times, which would
// carry a flip of one of a word's top three bits out of the first sum.
type tally struct{ Words, UpperHalves uint64 }

func tallyOf(labels []label) (t tally) {
	for _, words := range view[[4]uint64](labels) {
		t.Words += words[0] + words[1] + words[2] + words[3]
		t.UpperHalves += words[0]>>32 + words[1]>>32 + words[2]>>32 + words[3]>>32
	}
	return t
}

func (t *tally) add(other tally) {
	t.Words += other.Words
	t.UpperHalves += other.UpperHalves
}

func (t tally) times(n uint64) tally { return tally{t.Words * n, t.UpperHalves * n} }
