package spill

import (
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
)

// An Input is rows to partition, and the function that evaluates their group keys.
type Input struct {
	Rows      column.BatchStream
	GroupKeys func(*column.Batch) ([]*column.Vector, error)
}

// Partitions holds inputs on disk, clustered by the hash of their group keys.
type Partitions struct {
	sorter  externalSorter
	runs    [][]sortedRun // for each input
	packers []*rowPacker  // likewise
}

// Partition writes the inputs to the file.
func (f *File) Partition(job *parallel.Job, inputs ...Input) (*Partitions, error) {
	p := &Partitions{sorter: externalSorter{file: f, job: job, keyParts: 1}}
	reservation := job.Pool.NewReservation()
	defer reservation.Release()
	for _, input := range inputs {
		packer := &rowPacker{pageSize: p.sorter.pageSize()}
		buffer, err := p.sorter.consume(parallel.Map(parallel.Map(input.Rows, input.prependBucket), packer.packBatch), reservation)
		if err == nil {
			err = p.sorter.flush(buffer)
		}
		if err != nil {
			return nil, err
		}
		p.runs, p.packers = append(p.runs, buffer.runs), append(p.packers, packer)
	}
	return p, nil
}

// Split yields partitions of about blockSize bytes. Each has a rewindable stream
// for each input and holds whole groups, whose rows keep their order. A group
// larger than blockSize gets a partition for its hash bucket alone.
func (p *Partitions) Split(blockSize int64) iter.Seq[[]column.BatchStream] {
	return func(yield func([]column.BatchStream) bool) {
		for _, keys := range p.sorter.splitKeys(slices.Concat(p.runs...), blockSize) {
			streams := make([]column.BatchStream, len(p.runs))
			for i, runs := range p.runs {
				streams[i] = p.packers[i].unpackStream(p.sorter.job, parallel.Map(p.sorter.readRange(runs, keys), dropBucket))
			}
			if !yield(streams) {
				return
			}
		}
	}
}

// prependBucket puts a hash bucket before the key. It has few enough bits to radix-sort in two passes.
func (input Input) prependBucket(b *column.Batch) (*column.Batch, error) {
	keys, err := input.GroupKeys(b)
	if err != nil {
		return nil, err
	}
	buckets := make([]int64, b.Len)
	for i, hash := range column.Hashes(keys, b.Len) {
		buckets[i] = int64(hash >> 16 & (1<<14 - 1)) // not the top bits, by which a hash table probes
	}
	key := slices.Concat(column.Columns(column.OfInts(column.Int, buckets...)), b.Key)
	return &column.Batch{Len: b.Len, Key: key, Fields: b.Fields}, nil
}

func dropBucket(b *column.Batch) (*column.Batch, error) {
	return &column.Batch{Len: b.Len, Key: b.Key[1:], Fields: b.Fields}, nil
}
