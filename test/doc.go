// Package test drives the real miner and worker binaries, as an operator would.
//
// The tests need the proofs library, so run them with `make test`. They seal
// through C1. `make test-proofs` adds those that need Groth parameters.
package test
