package placement

import (
	"math"
	"time"
)

// A worker that runs PC1 and not PC2 sends every replica away. At 1 Gb/s that takes over an hour
// for a 32GiB sector, so its link, and not its slots, decides how many sectors it should take.

func (o *offer) sendsReplicas() bool { return o.worker.offers[o.kind.stages.pc2.index].slots == 0 }

func (o *offer) setReplicasToSend(count int) {
	o.kind.stages.replicasToSend += count - o.replicasToSend
	o.replicasToSend = count
}

// updateSending is part of recounting a worker.
func (c *Core) updateSending(pc1 *offer) {
	w := pc1.worker
	var waiting, coming int
	if pc1.sendsReplicas() {
		waiting, coming = w.waitingFor(pc1.kind.stages.pc2), w.active.count(pc1.kind)+w.incoming.count(pc1.kind)
	}
	pc1.setReplicasToSend(waiting + coming)
	pc1.linkBehind = waiting > 0 && c.linkRoom(pc1) <= 0
}

func (c *Core) timeToSend(pc1 *offer) time.Duration {
	return max(1, timeFor(pc1.kind.replicaSpace, c.linkOf(pc1.worker)))
}

// linkRoom is how many more replicas a worker may begin. It may have two, and as many as its link sends in
// 1.5 times an AP and a PC1. If those take 4 hours and the link sends one an hour, that makes eight.
func (c *Core) linkRoom(pc1 *offer) int {
	if !pc1.sendsReplicas() || pc1.worker.machine.link.rate.samples == 0 {
		return math.MaxInt32
	}
	sends := spareFactor * float64(pc1.kind.stages.ap.typical.duration()+pc1.duration()) / float64(c.timeToSend(pc1))
	return 2 + int(min(sends, 1<<20)) - pc1.replicasToSend
}

// timeToPC2 is how long the replica of a PC1 that starts now would take from that PC1's end to a PC2. It
// waits for the replicas that use the same link, or for all that the fleet has to send if they take longer.
func (c *Core) timeToPC2(pc1 *offer) time.Duration {
	if !pc1.sendsReplicas() || c.typicalLink.samples == 0 {
		return 0
	}
	st, each := pc1.kind.stages, c.timeToSend(pc1)
	queue := float64(pc1.replicasToSend) * float64(each)
	if rate, period := c.rate(st.pc2), st.pc2.busyPeriod; rate > 0 && period.fetches > 0 {
		queue = max(queue, float64(st.replicasToSend)/(rate*period.fetches/period.starts))
	}
	return each + max(0, time.Duration(min(queue, float64(maxEstimate)))-pc1.duration())
}
