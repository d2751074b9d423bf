package formattest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
)

// TestTyped checks a format that has every one of edk's types.
func TestTyped(t *testing.T, read format.Reader, write format.Writer) {
	t.Run("every type survives, however it was batched", func(t *testing.T) {
		for seed, n := range []int{0, 1, 9, 700, 5000} {
			rows := Sample(uint64(seed), Types(), n, seed%2 == 1)
			file, err := rows.Write(t, write, 1<<20)
			if err != nil {
				t.Fatal(err)
			}
			got, err := Read(t, read, file)
			AssertRows(t, got, err, rows.String())
			if other, err := rows.Write(t, write, 37); err != nil || !bytes.Equal(file, other) {
				t.Fatalf("%d rows in small batches give another file (%v)", n, err)
			}
		}
	})
	t.Run("many rows", func(t *testing.T) {
		rows := Sample(1, []column.Type{column.String.Type(), column.ListOf(column.Bool.Type())}, 140_000, false)
		file, _ := rows.Write(t, write, 8192)
		got, err := Read(t, read, file)
		AssertRows(t, got, err, rows.String())
	})
	t.Run("nanoseconds at the ends of their range", func(t *testing.T) {
		rows := One(Values(t, column.Timestamp.Type(), "1677-09-21T00:12:43.145224192Z", "2262-04-11T23:47:16.854775807Z"))
		file, _ := rows.Write(t, write, 1)
		got, err := Read(t, read, file)
		AssertRows(t, got, err, rows.String())
		for _, beyond := range []string{"1677-09-21T00:12:43.145224191Z", "2262-04-11T23:47:16.854775808Z", "9999-01-01T00:00:00Z"} {
			_, err := One(Values(t, column.Timestamp.Type(), "2020-01-01T00:00:00.000000001Z", beyond)).Write(t, write, 1)
			AssertError(t, err, `row 2, field "a"`, "1677 to 2262")
		}
	})
	t.Run("what lies under a null stays out of the file", func(t *testing.T) {
		file, err := One(column.OfStrings("hidden words", "shown").WithNulls(column.Bitmap{1})).Write(t, write, 2)
		if err != nil || bytes.Contains(file, []byte("hidden")) {
			t.Fatalf("got %q, %v", file, err)
		}
	})
	t.Run("corruption is an error, never a panic or fewer rows", func(t *testing.T) {
		file, _ := Sample(1, Types(), 20, true).Write(t, write, 20)
		random := rand.New(rand.NewPCG(1, 2))
		for range 600 {
			if _, ok := ReadWithoutPanic(t, read, file[:random.IntN(len(file))]); ok {
				t.Fatal("a file that was truncated was read")
			}
			changed := bytes.Clone(file)
			changed[random.IntN(len(file))] ^= 1 << random.IntN(8)
			ReadWithoutPanic(t, read, changed)
		}
	})
}

// TestFiles reads each file in testdata that has a NAME.want beside it, which
// holds its rows, or "error: " and part of the message.
func TestFiles(t *testing.T, read format.Reader) {
	expectedPaths, _ := filepath.Glob("testdata/*.want")
	if len(expectedPaths) == 0 {
		t.Fatal("there are no files to read")
	}
	for _, path := range expectedPaths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			expected := strings.TrimSpace(string(load(t, path)))
			got, err := Read(t, read, load(t, strings.TrimSuffix(path, ".want")))
			if message, fails := strings.CutPrefix(expected, "error: "); fails {
				AssertError(t, err, message)
			} else {
				AssertRows(t, got, err, expected)
			}
		})
	}
}

func load(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Fuzz checks that no input makes a reader panic, starting from the files in testdata.
func Fuzz(f *testing.F, read format.Reader) {
	expectedPaths, _ := filepath.Glob("testdata/*.want")
	for _, path := range expectedPaths {
		f.Add(load(f, strings.TrimSuffix(path, ".want")))
	}
	f.Fuzz(func(t *testing.T, data []byte) { ReadWithoutPanic(t, read, data) })
}

// Benchmark times writing and reading a million rows of numbers and text.
func Benchmark(b *testing.B, read format.Reader, write format.Writer) {
	rows := Sample(1, []column.Type{column.Int.Type(), column.Double.Type(), column.String.Type()}, 1_000_000, false)
	file, err := rows.Write(b, write, 8192)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			_, _ = rows.Write(b, write, 8192)
		}
	})
	b.Run("read", func(b *testing.B) {
		job := parallel.NewJob(b.Context())
		parser, _ := infer.NewState(&infer.Options{}, rows.Declared()).Resolve()
		for b.Loop() {
			tasks := parallel.Map(read(job, File(file), &format.Options{}), func(s format.Split) (*format.Rows, error) { return s.Read(parser) })
			if err := parallel.Each(job, tasks, func(*format.Rows) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
	})
}
