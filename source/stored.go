package source

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"edk/internal/fsutil"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Limits on compressed input.
const (
	baseExpansionLimit = 256 << 20 // bytes that any file may expand to
	maxRatio           = 250       // and how many more for each of its own read so far
	maxWindow          = 128 << 20 // of zstd
)

// maxBufferedFileSize is the size up to which a file is read whole rather than kept open.
const maxBufferedFileSize = 256 << 10

type readerAtCloser interface {
	io.ReaderAt
	io.Closer
}

type nopCloserAt struct{ io.ReaderAt }

func (nopCloserAt) Close() error { return nil }

// A storedFile is bytes at rest, which may be compressed.
type storedFile struct {
	reader *reader
	size   int64
	open   func() (readerAtCloser, error)

	once  sync.Once
	whole *io.SectionReader
	err   error
}

// A decompressingReader is a storedFile being read from its start.
type decompressingReader struct {
	io.Reader
	file        readerAtCloser
	compression string // empty for none
	stored      *io.SectionReader
	expanded    int64
	release     func()
}

// openReader detects compression from the magic bytes, not the name: a server may have decompressed a .gz already.
func (f *storedFile) openReader() (io.ReadCloser, error) {
	s, err := f.openStream()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (f *storedFile) openStream() (*decompressingReader, error) {
	file, err := f.open()
	if err != nil {
		return nil, err
	}
	stored := io.NewSectionReader(file, 0, f.size)
	s := &decompressingReader{Reader: stored, stored: stored, file: file, release: func() {}}
	var magic [4]byte
	_, _ = file.ReadAt(magic[:], 0) // a failure will recur
	switch {
	case string(magic[:2]) == "\x1f\x8b":
		s.compression = "gzip"
		s.Reader, err = gzip.NewReader(s.Reader)
	case string(magic[:]) == "\x28\xb5\x2f\xfd" || string(magic[:]) == "\x50\x2a\x4d\x18":
		var d *zstd.Decoder
		if d, err = zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			s.Reader, s.release = d, d.Close
		}
		s.compression = "zstd"
	}
	if err != nil {
		s.Close()
		return nil, s.wrapDecompressionError(err)
	}
	return s, nil
}

func (s *decompressingReader) wrapDecompressionError(err error) error {
	return fmt.Errorf("its %s data is corrupt, truncated or beyond a limit: %w", s.compression, stripPath(err))
}

func (s *decompressingReader) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	consumed, _ := s.stored.Seek(0, io.SeekCurrent) // cannot fail
	if s.expanded += int64(n); s.expanded > baseExpansionLimit+maxRatio*consumed {
		return 0, fmt.Errorf("it expands beyond the limit of %d MB plus %d times its size; if it is valid, decompress it first", baseExpansionLimit>>20, maxRatio)
	}
	if err != nil && err != io.EOF && s.compression != "" { //nolint:errorlint // readers return io.EOF itself
		err = s.wrapDecompressionError(err)
	}
	return n, err
}

func (s *decompressingReader) Close() error {
	s.release()
	return s.file.Close()
}

// openSection gives random access, to a decompressed copy if need be.
func (f *storedFile) openSection() (*io.SectionReader, error) {
	if f.size <= maxBufferedFileSize { // there may be more of these than can be open at once
		s, err := f.openStream()
		if err != nil {
			return nil, err
		}
		defer s.Close()
		if s.compression == "" {
			data := make([]byte, f.size)
			_, err := io.ReadFull(s, data)
			return io.NewSectionReader(bytes.NewReader(data), 0, f.size), err
		}
	}
	f.once.Do(func() { f.whole, f.err = f.keepOpen() })
	if f.err != nil {
		return nil, f.err
	}
	return io.NewSectionReader(f.whole, 0, f.whole.Size()), nil
}

func (f *storedFile) keepOpen() (*io.SectionReader, error) {
	s, err := f.openStream()
	if err != nil {
		return nil, err
	}
	if s.compression == "" {
		f.reader.addCleanup(func() { s.Close() })
		return io.NewSectionReader(s.file, 0, f.size), nil
	}
	defer s.Close()
	spool, err := fsutil.CreateTemp(f.reader.job.TempDir)
	if err != nil {
		return nil, err
	}
	f.reader.addCleanup(func() { spool.Close() })
	size, err := io.Copy(spool, s)
	return io.NewSectionReader(spool, 0, size), err
}
