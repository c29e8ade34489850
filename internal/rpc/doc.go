// Package rpc carries the calls of package api. It knows no method and no kind of token.
//
// An API is a table: a struct whose fields are functions. [Dial] fills a table
// with remote calls, and [NewServer] serves one that holds handlers.
//
// A client's connection keeps one websocket, to whichever peer answers. At the
// server a call passes four stages: admit finds the caller's role, a conversation
// or a POST reads the message and holds it to the limits, go-jsonrpc looks up the
// method, and a handler checks the role and decodes the parameters. The websockets
// at both ends are this package's own, for the sake of TLS, fail-over, limits and revocation.
//
// An io.Reader parameter is streamed in a request beside the call, and never held in memory.
package rpc
