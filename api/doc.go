// Package api is the JSON-RPC protocol between the miner, its workers and their
// clients. Method names, JSON and tokens are those of Lotus v1.36.1.
//
// [Miner] and [Worker] are structs of functions, and serve both ends: [DialMiner]
// fills one with remote calls, and [NewServer] serves one that holds handlers.
// A method's roles tag says who besides an admin may call it.
//
// An io.Reader parameter is streamed beside the call, and never held in memory.
package api
