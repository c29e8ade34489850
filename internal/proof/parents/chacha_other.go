//go:build !amd64

package parents

// draw computes the streams of consecutive nodes.
func (s *streams) draw(first uint64) { s.drawEach(first) }
