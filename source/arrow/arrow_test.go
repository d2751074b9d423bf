package arrow

import (
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/formattest"
)

func TestRoundTrip(t *testing.T) { formattest.TestTyped(t, Read, Write) }

// The files are made by ../internal/formattest/samples.py.
func TestFilesFromOtherTools(t *testing.T) { formattest.TestFiles(t, Read) }

func TestBatchOverTheBudgetIsRejected(t *testing.T) {
	data, err := formattest.One(column.OfStrings(strings.Repeat("x", minBatchLimit))).Write(t, Write, 1)
	if err != nil {
		t.Fatal(err)
	}
	job := parallel.NewJob(t.Context())
	job.Memory = minBatchLimit
	_, err = formattest.Collect(job, Read(job, formattest.File(data), &format.Options{}))
	formattest.AssertError(t, err, "--memory", "smaller batches")
}

func FuzzRead(f *testing.F) { formattest.Fuzz(f, Read) }

func BenchmarkFile(b *testing.B) { formattest.Benchmark(b, Read, Write) }
