package store

import (
	"errors"

	"edk/internal/block"
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store/internal/pack"
)

var encodeBuffers parallel.Pool[byte]

func writeVector(w *pack.Writer, v *column.Vector) (Ref, error) {
	buf := encodeBuffers.Get(0)
	defer encodeBuffers.Put(buf)
	*buf = block.Encode(*buf, v)
	return w.Add(*buf)
}

// writeVectorWithStats returns the zero Ref, and writes nothing, if the encoding of v exceeds maxSize bytes.
func writeVectorWithStats(w *pack.Writer, v *column.Vector, maxSize int) (Ref, Stats, error) {
	buf := encodeBuffers.Get(0)
	defer encodeBuffers.Put(buf)
	data, low, high := block.EncodeBounded(*buf, v)
	*buf = data
	if len(data) > maxSize {
		return Ref{}, Stats{}, nil
	}
	ref, err := w.Add(data)
	return ref, newExactStats(v, low, high).truncateText(), err
}

func readVector(r *pack.Reader, t column.Type, ref Ref) (v *column.Vector, err error) {
	err = r.WithBlock(ref, func(data []byte) error {
		v, err = block.Decode(t, data)
		return err
	})
	return v, wrapDecodeError(r, ref, err)
}

// readVectorRows returns some rows of a block, reading only the segments that contain them.
func readVectorRows(r *pack.Reader, t column.Type, ref Ref, rows []int32) (*column.Vector, error) {
	source, err := loadCachedBlock(r, ref)
	if err != nil {
		return nil, err
	}
	if source == nil {
		ranges := r.OpenRanges(ref)
		defer ranges.Release()
		source = ranges
	}
	v, err := block.Take(t, source, rows)
	return v, wrapDecodeError(r, ref, err)
}

func wrapDecodeError(r *pack.Reader, ref Ref, err error) error {
	if errors.Is(err, block.ErrMalformed) {
		return r.CorruptionError(ref, "is malformed")
	}
	return err
}
