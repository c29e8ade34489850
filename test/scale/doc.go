// Package scale measures a real miner process under a large fleet, and with many
// sealed sectors. The fleet's workers live in the benchmark's process: they speak
// the real protocol, but have no files and compute nothing. The sealed sectors are
// made-up records and empty files, on the path of a real worker. It also measures
// the piece gateway, a batch of hand-overs to lotus-miner, and many waiting pieces.
//
//	go test -run=NONE -bench=. -benchtime=1x ./test/scale
//
// With SEALYARD_BENCH_PROFILES=DIR it also saves the miner's profiles and log.
package scale
