package sdr

import (
	"errors"
	"io"
	"math/bits"
)

// modulus is that of the proofs' field, the scalars of BLS12-381, with the lowest word first.
var modulus = [4]uint64{0xffffffff00000001, 0x53bda402fffe5bfe, 0x3339d80809a1d805, 0x73eda753299d7d48}

const decodeNodes = 1 << 15

// Decode reads a sector's padded data from its replica and its key, the last layer. PC2 added the two in the field.
func Decode(replica, key io.Reader) io.Reader {
	return &decoder{replica: replica, key: key, nodes: make([][4]uint64, decodeNodes), keys: make([][4]uint64, decodeNodes)}
}

type decoder struct {
	replica, key io.Reader
	nodes, keys  [][4]uint64
	unread       []byte
}

func (d *decoder) Read(p []byte) (int, error) {
	if len(d.unread) == 0 {
		if err := d.decodeMore(); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}

func (d *decoder) decodeMore() error {
	read, err := io.ReadFull(d.replica, view[byte](d.nodes))
	if err != nil && (!errors.Is(err, io.ErrUnexpectedEOF) || read%labelSize != 0) {
		return err
	}
	nodes := d.nodes[:read/labelSize]
	if _, err := io.ReadFull(d.key, view[byte](d.keys)[:read]); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	for i := range nodes {
		subtract(&nodes[i], &d.keys[i])
	}
	d.unread = view[byte](nodes)
	return nil
}

func subtract(node, key *[4]uint64) {
	var borrow, carry uint64
	for i := range node {
		node[i], borrow = bits.Sub64(node[i], key[i], borrow)
	}
	for i := range node {
		node[i], carry = bits.Add64(node[i], modulus[i]&-borrow, carry)
	}
}
