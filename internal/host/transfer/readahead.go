package transfer

import "iter"

// blocksAhead is how many blocks may wait for the disk: 4 MiB for each transfer.
const blocksAhead = 8

// A receivedBlock has matched its digest, unless err is set. Its frame goes back to the pool once it has been written.
type receivedBlock struct {
	frame *frame
	err   error
}

// readAhead receives and checks blocks of these sizes on a goroutine of its own, so that the network and the checksums
// need not wait for the disk. A failure comes after the blocks before it, as the last. Call stop before closing the reply.
func (r *reply) readAhead(sizes iter.Seq[int64]) (blocks <-chan receivedBlock, stop func()) {
	received := make(chan receivedBlock, blocksAhead)
	go func() {
		defer close(received)
		for size := range sizes {
			next := receivedBlock{frame: frames.Get().(*frame)}
			next.err = r.readFrame(next.frame[:size+digestSize])
			if next.err == nil && digest(next.frame[size:]) != digestOf(next.frame[:size]) {
				next.err = peerFault{errChecksum}
			}
			if received <- next; next.err != nil {
				return
			}
		}
	}()
	return received, func() {
		r.cancel(nil)
		for unwritten := range received {
			frames.Put(unwritten.frame)
		}
	}
}
