package column_test

import (
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
)

func TestLongRowsGetVeryShortChunksOnlyUnderASmallBudget(t *testing.T) {
	batch := func(first, n, length int) *column.Batch {
		text := column.OfStrings(slices.Repeat([]string{strings.Repeat("x", length)}, n)...)
		return &column.Batch{Len: n, Key: column.Columns(column.Sequence(int64(first), n)), Fields: column.Columns(text)}
	}
	rows := column.NewStream(batch(0, 3000, 1), batch(3000, 2000, 4000))
	for memory, several := range map[int64]bool{48 << 20: true, 16 << 30: false} {
		job := parallel.NewJob(t.Context())
		job.Memory, job.Threads = memory, 2
		chunks, total := 0, 0
		err := parallel.Each(job, column.Rechunk(job, rows), func(b *column.Batch) error {
			chunks, total = chunks+1, total+b.Len
			return nil
		})
		if err != nil || total != 5000 || chunks > 4 != several {
			t.Errorf("with %d bytes: %d rows in %d chunks, %v", memory, total, chunks, err)
		}
	}
}
