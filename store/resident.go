package store

import (
	"context"
	"sync"

	"edk/store/internal/boltfile"
	"edk/store/internal/pack"
)

// A Resident keeps a workspace's file, page check and caches between the Stores that it opens. It holds no lock
// of its own, so other processes may write, collect or delete the workspace. It is safe for concurrent use.
type Resident struct {
	path       string
	cacheBytes int64

	mu     sync.Mutex
	file   *boltfile.File // nil until the first Open
	blocks *pack.Reader
}

// NewResident returns a Resident for the workspace at path, which need not exist yet. It must be closed.
func NewResident(path string, cacheBytes int64) *Resident {
	return &Resident{path: path, cacheBytes: cacheBytes}
}

// Open is the function Open for r's workspace.
func (r *Resident) Open(ctx context.Context, options Options) (*Store, error) {
	return openStore(ctx, r.path, options, func(target string) (*Store, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.file == nil || !r.file.IsAt(target) {
			f, err := boltfile.Open(target, options.Warn)
			if err != nil {
				return nil, err
			}
			if r.file != nil {
				_ = r.file.Close() // every write to it was synced
			}
			f.Preallocate()
			r.file, r.blocks = f, pack.NewReader(f)
			r.blocks.Cache = pack.NewCache(r.cacheBytes)
		}
		return &Store{file: r.file, blocks: r.blocks, isResident: true}, nil
	})
}

// Close closes the file. Every Store of r must have been closed.
func (r *Resident) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.file
	if f == nil {
		return nil
	}
	r.file, r.blocks = nil, nil
	return f.Close()
}
