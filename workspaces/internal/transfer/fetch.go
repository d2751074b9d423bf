package transfer

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"edk/internal/parallel"
	"edk/store"
)

// A fetcher is the store.BlockSource of a pull. It prefers the workspace's own blocks, and otherwise
// downloads whole objects to a directory, from which an interrupted pull resumes. It is not safe for concurrent use.
type fetcher struct {
	remote *Remote
	dir    string
	// local has only blocks of packs before localNextPack, which is 0 if there is no workspace.
	local         store.BlockSource
	localNextPack uint32

	isFetched map[objectRef]bool
	file      *os.File // the object that was read last
	buffer    []byte
}

// readLocal calls use if the workspace has a block, and reports whether it did.
func (f *fetcher) readLocal(ref store.Ref, use func([]byte) error) (isLocal bool, err error) {
	if ref.Extent().Pack >= f.localNextPack {
		return false, nil
	}
	_ = f.local.WithBlock(ref, func(data []byte) error { // the remote's copy replaces one that is missing or corrupt
		if isLocal = ref.Matches(data); isLocal {
			err = use(data)
		}
		return nil
	})
	return isLocal, err
}

// WithBlock implements store.BlockSource.
func (f *fetcher) WithBlock(ref store.Ref, use func([]byte) error) error {
	if data, isInline := ref.GetInline(); isInline {
		return use(data)
	}
	if isLocal, err := f.readLocal(ref, use); isLocal {
		return err
	}
	object, position, err := f.locateBlock(ref)
	if err != nil {
		return err
	}
	if err := f.fetchObjects([]objectRef{object}); err != nil {
		return err
	}
	if path := filepath.Join(f.dir, object.Hash); f.file == nil || f.file.Name() != path {
		f.close()
		if f.file, err = os.Open(path); err != nil {
			return err
		}
	}
	f.buffer = slices.Grow(f.buffer[:0], ref.StoredSize())[:ref.StoredSize()]
	if _, err := f.file.ReadAt(f.buffer, position); err != nil {
		return err
	}
	data, ok := ref.DecodeStored(f.buffer)
	if !ok {
		return f.CorruptionError(ref, "fails its checksum")
	}
	return use(data)
}

// CorruptionError implements store.BlockSource.
func (f *fetcher) CorruptionError(ref store.Ref, defect string) error {
	return f.remote.corruptionErrorf("the block at offset %d in pack %d %s", ref.Extent().Offset, ref.Extent().Pack, defect)
}

func (f *fetcher) close() {
	if f.file != nil {
		_ = f.file.Close() // it was only read
		f.file = nil
	}
}

func (f *fetcher) locateBlock(ref store.Ref) (object objectRef, position int64, err error) {
	object, position, isFound, err := f.remote.manifests.locateBlock(ref)
	if err == nil && !isFound {
		err = f.CorruptionError(ref, "is missing")
	}
	return object, position, err
}

// fetchBlocks downloads the objects that hold those of refs that the workspace lacks, and returns those refs.
func (f *fetcher) fetchBlocks(refs []store.Ref) (missing []store.Ref, _ error) {
	isRequired := map[objectRef]bool{}
	for _, ref := range refs {
		if isLocal, _ := f.readLocal(ref, func([]byte) error { return nil }); isLocal {
			continue
		}
		object, _, err := f.locateBlock(ref)
		if err != nil {
			return nil, err
		}
		missing, isRequired[object] = append(missing, ref), true
	}
	return missing, f.fetchObjects(slices.Collect(maps.Keys(isRequired)))
}

// fetchObjects downloads objects in parallel. It modifies the slice.
func (f *fetcher) fetchObjects(objects []objectRef) error {
	objects = slices.DeleteFunc(objects, func(o objectRef) bool {
		wasFetched := f.isFetched[o]
		f.isFetched[o] = true
		return wasFetched
	})
	if len(objects) == 0 {
		return nil
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	return parallel.For(f.remote.job, len(objects), func(i int) error { return f.fetchObject(objects[i]) })
}

// fetchObject keeps a file that an earlier pull completed. It syncs nothing, since the hash detects a partial one.
func (f *fetcher) fetchObject(object objectRef) error {
	file, err := os.OpenFile(filepath.Join(f.dir, object.Hash), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if existing, err := copyAndHash(io.Discard, file); err != nil || existing == object {
		return errors.Join(err, file.Close())
	}
	err = f.remote.download(object, func() (io.Writer, error) { return io.NewOffsetWriter(file, 0), file.Truncate(0) })
	return errors.Join(err, file.Close())
}
