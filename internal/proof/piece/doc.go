// Package piece places data in sectors, without the proofs library.
//
// A sector holds field elements of 254 bits, so every 127 bytes of data are
// padded to 128 (Fr32). A piece's padded size is a power of two, and the piece
// starts at a multiple of that size.
//
// An unsealed file has Lotus's format: a sector's worth of padded data, an RLE+
// bitfield with a bit for each padded byte that is present, and the length of
// that bitfield as a little-endian uint32.
package piece
