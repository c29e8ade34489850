//go:build !amd64

package sdr

func acceleratedKernel() kernel { return nil }

// ChainRounds needs Accelerated.
func ChainRounds(int) { panic("this CPU has no accelerated kernel") }
