// Package sdr is the native PC1 engine. It writes the proofs library's layers
// and tree-d, byte for byte, on one core and without holding two layers.
//
// A node's label is the SHA-256 of its parents' labels: six base parents, earlier
// in its own layer, and eight expander parents anywhere in the layer before. The
// graph is the same for every sector, so it is known in advance who will ask for
// which label. That knowledge is the plan, a file beside the parent cache.
//
// A layer is made in 128 chunks, by one thread that only hashes:
//
//	graph reader ── entries ──▶ hasher ── finished chunks ──▶ writer ──▶ the layer's file
//	                            ▲    ▲                          │
//	the layer before ── reader ─┘    └──────── far queues ◀─────┘
//
// Only the present chunk and the one before it stay in memory. A base parent in an
// older chunk is far: the writer copies it into a queue for the chunk that will ask.
// The layer before is either held whole, or read in passes that refill a queue for
// each of its chunks. All labels in memory lie in one arena, so the hasher turns
// each entry's parents into slots of the arena, and hands the kernel a batch.
//
// Nothing after PC1 would notice a wrong label, so the engine checks itself:
//
//   - It first computes upstream's known answers.
//   - A second kernel recomputes one node of each batch.
//   - Every label in memory is part of a tally, which is compared after the label's last use.
//   - Layers, the graph and the plan are compared with checksums when they are read.
//   - An audit recomputes nodes of each finished file from the graph's definition.
package sdr

//go:generate env GOWORK=off go run -C ../../../tools/sdrkernel . -out ../../internal/proof/sdr/kernel_amd64.s -pkg sdr
