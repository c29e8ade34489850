package parents

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"runtime"
	"sync"
)

// chunkNodes makes a chunk of 896 KiB.
const chunkNodes = 1 << 14

// A chunk is a buffer for a part of the file. It may be read once filling has ended.
type chunk struct {
	part    []byte
	filling sync.WaitGroup
}

// Generate writes the graph's file, and returns its digest. Chunks are computed
// on all cores, and written in order. Each buffer then takes the next chunk that has none.
func (g Graph) Generate(file io.Writer) (digest string, err error) {
	e, hash := g.expander(), sha256.New()
	out := io.MultiWriter(file, hash)
	count := (g.nodes + chunkNodes - 1) / chunkNodes
	ring := make([]chunk, min(count, uint64(runtime.GOMAXPROCS(0))+1))
	begin := func(c *chunk, number uint64) {
		first := number * chunkNodes
		c.part = c.part[:min(chunkNodes, g.nodes-first)*entrySize]
		c.filling.Go(func() { e.fill(c.part, first) })
	}
	for i := range ring {
		ring[i].part = make([]byte, min(chunkNodes, g.nodes)*entrySize)
		begin(&ring[i], uint64(i))
		defer ring[i].filling.Wait()
	}
	for number, ahead := uint64(0), uint64(len(ring)); number < count; number++ {
		c := &ring[number%ahead]
		c.filling.Wait()
		if _, err := out.Write(c.part); err != nil {
			return "", err
		}
		if number+ahead < count {
			begin(c, number+ahead)
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
