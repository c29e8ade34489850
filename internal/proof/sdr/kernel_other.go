//go:build !amd64

package sdr

func acceleratedKernel() kernel { return nil }

func gather(to, chunk []label, offsets []uint32) { portableGather(to, chunk, offsets) }

// ChainRounds needs Accelerated.
func ChainRounds(int) { panic("this CPU has no accelerated kernel") }
