package block

import (
	"edk/internal/kernel"
	"math/bits"
)

// Integers are one frame, or, when neighbours are close, a frame of the deltas
// between them. Every checkpointInterval-th value is then kept too, so that reading a
// row sums few deltas; a sequence, whose deltas are equal, needs only its first.
//
//	ints = 0 frame(values) | 1 frame(deltas) frame(checkpoints)
type ints struct {
	n            int
	deltaEncoded bool
	frame        frame
	checkpoints  frame
}

const checkpointInterval = 128

// maxSeparateReads is the number of selected rows above which reading all of their frame at once costs less.
const maxSeparateReads = 32

// appendInts writes at least one value.
func appendInts(dst []byte, values []int64) []byte {
	low, high := kernel.FindIntRange(values)
	return appendBetween(dst, values, low, high)
}

// appendBetween is appendInts of values whose extremes are known.
func appendBetween(dst []byte, values []int64, low, high int64) []byte {
	narrower := func(minValue, maxValue int64) bool {
		return bits.Len64(uint64(maxValue-minValue)) < bits.Len64(uint64(high-low))
	}
	buf := buffers.Get(len(values) - 1)
	defer buffers.Put(buf)
	deltas := *buf
	// The first few deltas rule out most columns.
	if len(values) < 8 || low == high || !narrower(computeDeltas(deltas[:min(len(deltas), 64)], values)) {
		return appendFrame(append(dst, 0), values, low, high)
	}
	minValue, maxValue := computeDeltas(deltas, values)
	if !narrower(minValue, maxValue) {
		return appendFrame(append(dst, 0), values, low, high)
	}
	if dst = appendFrame(append(dst, 1), deltas, minValue, maxValue); minValue == maxValue {
		return appendFrame(dst, nil, values[0], values[0])
	}
	checkpoints := deltas[:0]
	for i := 0; i < len(values); i += checkpointInterval {
		checkpoints = append(checkpoints, values[i])
	}
	low, high = kernel.FindIntRange(checkpoints)
	return appendFrame(dst, checkpoints, low, high)
}

// appendZeros is appendInts of any number of zeros.
func appendZeros(dst []byte) []byte { return appendFrame(append(dst, 0), nil, 0, 0) }

// appendEach is appendInts of f of each value.
func appendEach[T any](dst []byte, values []T, f func(T) int64) []byte {
	buf := buffers.Get(len(values))
	defer buffers.Put(buf)
	for i, v := range values {
		(*buf)[i] = f(v)
	}
	return appendInts(dst, *buf)
}

// computeDeltas fills deltas with those between the first values, and returns their range.
func computeDeltas(deltas, values []int64) (minValue, maxValue int64) {
	kernel.SubtractWrapping(deltas, values[1:], values)
	return kernel.FindIntRange(deltas)
}

func (d *decoder) readInts(n int) *ints {
	if d.readAtMost(1) == 0 {
		return &ints{n: n, frame: d.readFrame(n)}
	}
	return &ints{n: n, deltaEncoded: true, frame: d.readFrame(n - 1), checkpoints: d.readFrame(ceilDiv(n, checkpointInterval))}
}

func (s *ints) isZero() bool { return !s.deltaEncoded && s.frame.width == 0 && s.frame.base == 0 }

func (s *ints) load(rows rowSelection) []int64 {
	out := kernel.Allocate[int64](rows.count(s.n))
	s.fill(out, rows)
	return out
}

func (s *ints) fill(out []int64, rows rowSelection) {
	switch {
	case len(rows) > maxSeparateReads && !s.deltaEncoded:
		s.frame.gather(out, rows)
	case len(rows) > maxSeparateReads && len(rows) > s.n/checkpointInterval:
		all := buffers.Get(s.n)
		defer buffers.Put(all)
		s.fill(*all, nil)
		for i, row := range rows {
			out[i] = (*all)[row]
		}
	case rows != nil:
		for i, row := range rows {
			if i > 0 && s.deltaEncoded && row == rows[i-1]+1 {
				s.frame.unpack(out[i:i+1], int(row)-1)
				out[i] += out[i-1]
			} else {
				out[i] = s.valueAt(int(row))
			}
		}
	case s.deltaEncoded && s.frame.width == 0:
		for i, v, delta := 0, s.checkpoints.base, s.frame.base; i < len(out); i, v = i+1, v+delta {
			out[i] = int64(v)
		}
	case s.deltaEncoded:
		s.checkpoints.unpack(out[:1], 0)
		s.frame.unpack(out[1:], 0)
		var sum int64
		for i, delta := range out {
			sum += delta
			out[i] = sum
		}
	default:
		s.frame.unpack(out, 0)
	}
}

func (s *ints) valueAt(row int) int64 {
	var value [1]int64
	switch {
	case !s.deltaEncoded:
		s.frame.unpack(value[:], row)
	case s.frame.width == 0:
		return int64(s.checkpoints.base + uint64(row)*s.frame.base)
	default:
		var deltas [checkpointInterval]int64
		s.checkpoints.unpack(value[:], row/checkpointInterval)
		s.frame.unpack(deltas[:row%checkpointInterval], row-row%checkpointInterval)
		for _, delta := range deltas[:row%checkpointInterval] {
			value[0] += delta
		}
	}
	return value[0]
}

// loadBelow is load for values from 0 up to but not including limit.
func loadBelow[T int32 | uint32](s *ints, rows rowSelection, limit int) []T {
	buf := buffers.Get(rows.count(s.n))
	defer buffers.Put(buf)
	s.fill(*buf, rows)
	out := kernel.Allocate[T](len(*buf))
	require(kernel.Narrow(out, *buf, limit))
	return out
}
