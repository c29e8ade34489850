//go:build !amd64

package parents

func (g *Graph) drawLanes(first uint64, random *[lanes]draws) { g.drawEach(first, random) }
