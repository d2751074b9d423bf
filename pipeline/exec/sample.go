package exec

import (
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// The size of a sample. Decoding a column of a chunk takes about as long as estimating from it.
const (
	sampleRuns    = 3
	sampleRunRows = 2048
)

// SampleScan implements optimize.Statistics.SampleScan. It returns no runs for a table
// that is not chunked or cannot be read, which the execution then reports.
func SampleScan(table column.Table, n *logical.Node) (runs []*column.Batch, fraction float64) {
	chunked, ok := table.(column.ChunkedTable)
	if !ok {
		return nil, 1
	}
	var columns []int
	bounds, chunkCount, keptCount := listBounds(n, n.Op.(*logical.Scan)), 0, 0
	for _, bound := range bounds {
		columns = append(columns, bound.column)
	}
	tasks := slices.Collect(chunked.ScanWhere(columns, func(zones []column.ZoneMap) bool {
		chunkCount++
		if !mayMatchAll(bounds, zones) {
			return false
		}
		keptCount++
		return true
	}))
	runCount := min(sampleRuns, len(tasks))
	for i := range runCount {
		b, err := tasks[(2*i+1)*len(tasks)/(2*runCount)]()
		if err != nil {
			return nil, 1
		}
		runs = append(runs, b.Slice(0, min(b.Len, sampleRunRows)))
	}
	if keptCount == chunkCount {
		return runs, 1
	}
	return runs, float64(keptCount) / float64(chunkCount)
}
