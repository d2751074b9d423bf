package parallel

import "testing"

func TestScaleToWidthBoundsTasksInFlight(t *testing.T) {
	job := &Job{Context: t.Context(), Threads: 8, Memory: 96 << 20, ChunkRows: 8192}
	for columnCount, expected := range map[int]int{10: 17, 500: 8, 5000: 1} {
		submitted := 0
		tasks := func(yield func(Task[int]) bool) {
			for submitted++; yield(Done(0)); {
				submitted++
			}
		}
		for range RunOrdered(job.ScaleToWidth(columnCount), tasks) {
			break
		}
		if submitted != expected {
			t.Errorf("%d columns: %d tasks were in flight, expected %d", columnCount, submitted, expected)
		}
	}
}
