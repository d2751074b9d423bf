package pack

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"edk/store/internal/boltfile"
)

func TestBlocksRoundTripAndAreDeduplicated(t *testing.T) {
	backend := &TempBackend{Dir: t.TempDir()}
	defer backend.Close()
	w := NewScratchWriter(backend, nil, 0)
	defer w.Close()
	random, blocks := rand.NewChaCha8([32]byte{}), map[Ref][]byte{}
	for size := 0; size < 5*SegmentSize; size += 1 + size/16 {
		data := make([]byte, size)
		_, _ = random.Read(data) // never fails
		ref, err := w.Add(data)
		if again, _ := w.Add(data); err != nil || again != ref {
			t.Fatalf("size %d: got %v and %v, error %v", size, ref, again, err)
		}
		blocks[ref] = data
	}
	w.Wait()
	for ref, expected := range blocks {
		if actual, err := w.Reader.Read(ref); err != nil || !bytes.Equal(actual, expected) {
			t.Errorf("Read of %d bytes: got %d, error %v", len(expected), len(actual), err)
		}
		ranges, from := w.Reader.OpenRanges(ref), len(expected)/2
		if actual, err := ranges.Range(from, len(expected)); err != nil || !bytes.Equal(actual, expected[from:]) {
			t.Errorf("Range of %d bytes: got %d, error %v", len(expected), len(actual), err)
		}
		ranges.Release()
	}

	packs, _ := backend.ListPacks(firstScratchPack, firstScratchPack+1)
	if _, err := backend.file.WriteAt([]byte("corrupt"), packs[0].Offset); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Reader.VerifyPack(packs[0]); !errors.Is(err, boltfile.ErrCorrupt) {
		t.Errorf("got %v, expected a corruption error", err)
	}
}
