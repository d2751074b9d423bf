package block

import (
	"encoding/binary"
	"errors"

	"edk/internal/column"
)

// ErrMalformed is the error for bytes that Encode did not write.
var ErrMalformed = errors.New("malformed block")

// A Source is a block's bytes, read on demand.
type Source interface {
	Len() int
	// Range returns bytes from to to, which last until the next call.
	Range(from, to int) ([]byte, error)
}

type byteSource []byte

func (m byteSource) Len() int                           { return len(m) }
func (m byteSource) Range(from, to int) ([]byte, error) { return m[from:to], nil }

// rowSelection lists the rows to read. Nil is all of them; empty is none.
type rowSelection []int32

func (w rowSelection) count(n int) int {
	if w == nil {
		return n
	}
	return len(w)
}

const maxCount = 1<<32 - 1

// A decoder walks a block's headers in order, and visits the data between them
// only for the selected rows. It stops by panicking with a decodeFailure, which read recovers.
type decoder struct {
	src    Source
	offset int
	size   int
	limit  int // on any count
}

type decodeFailure struct{ err error }

func require(ok bool) {
	if !ok {
		panic(decodeFailure{ErrMalformed})
	}
}

func read(t column.Type, src Source, rows rowSelection, limit int) (v *column.Vector, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case decodeFailure:
			v, err = nil, r.err
		default:
			panic(r)
		}
	}()
	d := &decoder{src: src, size: src.Len(), limit: limit}
	v = d.readVector(t, d.readCount(), rows)
	require(d.offset == d.size)
	return v, nil
}

func (d *decoder) readRange(from, to int) []byte {
	require(from <= to && to <= d.size)
	if from == to {
		return nil
	}
	b, err := d.src.Range(from, to)
	if err != nil {
		panic(decodeFailure{err})
	}
	return b
}

// skip passes over n bytes and returns where they start.
func (d *decoder) skip(n int) int {
	require(0 <= n && n <= d.size-d.offset)
	d.offset += n
	return d.offset - n
}

func (d *decoder) readUvarint() uint64 {
	x, n := binary.Uvarint(d.readRange(d.offset, min(d.offset+binary.MaxVarintLen64, d.size)))
	require(n > 0)
	d.offset += n
	return x
}

// readAtMost reads a number that may not exceed maxValue.
func (d *decoder) readAtMost(maxValue int) int {
	x := d.readUvarint()
	require(x <= uint64(maxValue))
	return int(x)
}

func (d *decoder) readCount() int { return d.readAtMost(d.limit) }
