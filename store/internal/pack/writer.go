package pack

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"edk/internal/parallel"
)

// MaxBlockSize is the limit on a block's data.
const MaxBlockSize = 1 << 30

// ErrClosed is the error of a closed Writer.
var ErrClosed = errors.New("the writer is closed")

var packBuffers parallel.Pool[byte]

// A Writer appends new blocks to packs, and saves full packs in the background. Its Reader can read a block
// as soon as it is added. It is safe for concurrent use, and must be closed.
type Writer struct {
	Reader *Reader

	packSize int // at which a pack is full

	mu               sync.Mutex
	buffer           *[]byte // the data of the open pack, whose number is nextPack; nil if there is none
	index            []byte  // of the open pack
	nextPack         uint32
	firstUncommitted uint32
	refsByHash       map[uint64]Ref
	stored           *dedupIndex // nil until IndexPacks

	queue   chan Pack
	pending sync.WaitGroup // counts the packs that are queued or being saved
	failure atomic.Pointer[error]
}

// NewWriter returns a writer to the backend of reader. It numbers packs from firstPack, and sizes them for a
// budget of memory bytes.
func NewWriter(reader *Reader, firstPack uint32, memory int64) *Writer {
	w := &Writer{
		Reader: reader, packSize: int(min(max(memory/128, 1<<14), 4<<20)),
		nextPack: firstPack, firstUncommitted: firstPack, refsByHash: map[uint64]Ref{}, queue: make(chan Pack, 3),
	}
	go w.saveQueued()
	return w
}

// NewScratchWriter returns a writer to backend whose Reader also reads the blocks of parent, which may be nil.
func NewScratchWriter(backend *TempBackend, parent *Reader, memory int64) *Writer {
	reader := NewReader(backend)
	reader.parent = parent
	return NewWriter(reader, firstScratchPack, memory)
}

func (w *Writer) saveQueued() {
	for full := range w.queue {
		packs := []Pack{full}
		for range len(w.queue) { // a slow disk gets fewer, larger transactions
			packs = append(packs, <-w.queue)
		}
		_ = w.flush(packs, w.savePacks) // the next Add or Commit reports the error
		w.pending.Add(-len(packs))
	}
}

// savePacks loads the offsets immediately, so that a read of these packs never waits for the next transaction.
func (w *Writer) savePacks(packs []Pack) error {
	if err := w.Reader.backend.SavePacks(packs); err != nil {
		return err
	}
	_, err := w.Reader.loadLocations(packs[0].Number, packs[len(packs)-1].Number+1)
	return err
}

// Err returns the first failure to save a pack, or ErrClosed.
func (w *Writer) Err() error {
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Add stores a block, unless the deduplication index has one with the same bytes.
func (w *Writer) Add(data []byte) (Ref, error) {
	if len(data) <= maxInlineSize {
		return Ref{inline: string(data)}, nil
	}
	if len(data) > MaxBlockSize {
		return Ref{}, fmt.Errorf("adjacent rows hold %d bytes in one field, and the limit is 1 GB", len(data))
	}
	ref := Ref{size: uint32(len(data)), hash: xxh3.Hash(data)}
	buf := blockBuffers.Get(ref.StoredSize())
	defer blockBuffers.Put(buf)
	stored := appendSegments((*buf)[:0], data, ref.hash)

	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.Err(); err != nil {
		return Ref{}, err
	}
	old, ok := w.refsByHash[ref.hash]
	if !ok && w.stored != nil {
		old, ok = w.stored.find(ref.hash)
	}
	if ok && old.size == ref.size && w.hasBytes(old, stored) {
		return old, nil
	}
	w.Reader.mu.Lock()
	if w.buffer == nil {
		w.buffer = packBuffers.Get(w.packSize)
		*w.buffer = (*w.buffer)[:0]
		w.Reader.buffered[w.nextPack] = w.buffer
	}
	ref.pack, ref.offset = w.nextPack, uint32(len(*w.buffer))
	*w.buffer = append(*w.buffer, stored...)
	w.Reader.mu.Unlock()
	w.index = le.AppendUint32(le.AppendUint64(w.index, ref.hash), ref.size)
	w.refsByHash[ref.hash] = ref
	if len(*w.buffer) >= w.packSize {
		w.pending.Add(1)
		w.queue <- w.finishPack()
	}
	return ref, nil
}

// AddJSON stores the JSON form of v as a block.
func (w *Writer) AddJSON(v any) (Ref, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return Ref{}, err
	}
	return w.Add(data)
}

// hasBytes compares a block's stored bytes, so that neither a hash collision nor a corrupt block is deduplicated.
func (w *Writer) hasBytes(ref Ref, stored []byte) bool {
	buf := blockBuffers.Get(len(stored))
	defer blockBuffers.Put(buf)
	return w.Reader.Owner(ref).readStored(*buf, ref, 0) == nil && bytes.Equal(*buf, stored)
}

// IndexBlocks adds stored blocks to the deduplication index.
func (w *Writer) IndexBlocks(refs []Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ref := range refs {
		if _, ok := w.refsByHash[ref.hash]; !ok && ref.pack != 0 {
			w.refsByHash[ref.hash] = ref
		}
	}
}

// IndexPacks makes w deduplicate against the newest blocks of a workspace. listPacks returns its
// committed packs from the number first on.
func (w *Writer) IndexPacks(workspace *Reader, listPacks func(first uint32) ([]Pack, error)) {
	workspace.stored.update(workspace, listPacks)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stored = &workspace.stored
}

// finishPack appends the index and the padding to the open pack, and returns it.
func (w *Writer) finishPack() Pack {
	p := Pack{Number: w.nextPack, DataSize: len(*w.buffer), IndexSize: len(w.index) + checksumSize}
	w.Reader.mu.Lock()
	defer w.Reader.mu.Unlock()
	p.Value = appendIndex(*w.buffer, p, w.index)
	*w.buffer = p.Value
	w.buffer, w.index = nil, w.index[:0]
	w.nextPack++
	return p
}

// flush calls save and releases the packs' buffers. After one failure it saves nothing more.
func (w *Writer) flush(packs []Pack, save func([]Pack) error) error {
	if err := w.Err(); err != nil {
		return err
	}
	if err := save(packs); err != nil {
		w.failure.CompareAndSwap(nil, &err)
		return err
	}
	w.Reader.mu.Lock()
	defer w.Reader.mu.Unlock()
	for _, p := range packs {
		packBuffers.Put(w.Reader.buffered[p.Number])
		delete(w.Reader.buffered, p.Number)
	}
	return nil
}

// Wait blocks until every full pack is saved or has failed. It must not run concurrently with Add.
func (w *Writer) Wait() { w.pending.Wait() }

// Commit waits for the full packs, and calls commit to save the open one, if any, atomically with a version.
func (w *Writer) Commit(commit func([]Pack) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Wait()
	var packs []Pack
	if w.buffer != nil {
		packs = append(packs, w.finishPack())
	}
	if err := w.flush(packs, commit); err != nil {
		return err
	}
	w.firstUncommitted = w.nextPack
	return nil
}

// Close discards the blocks added since the last Commit, and reports whether the backend may hold packs of them.
func (w *Writer) Close() (hasOrphanPacks bool) {
	w.failure.Store(&ErrClosed)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Wait()
	close(w.queue)
	w.Reader.mu.Lock()
	defer w.Reader.mu.Unlock()
	for number := w.firstUncommitted; number <= w.nextPack; number++ {
		delete(w.Reader.buffered, number)
		delete(w.Reader.locations, number)
	}
	return w.nextPack > w.firstUncommitted
}
