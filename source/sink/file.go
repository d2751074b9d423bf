package sink

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/template"
)

// WriteFile atomically replaces a file with a stream. An empty format is
// taken from the extension. A path that ends in .gz or .zst is compressed.
func WriteFile(job *parallel.Job, path, format string, schema column.Schema, rows column.BatchStream, options source.WriteOptions) (err error) {
	if format == "" {
		if format, err = source.FormatOf(path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	options.FileName = path
	return ReplaceFile(path, func(w io.Writer) error { return source.Write(job, w, format, schema, rows, options) })
}

type fileSink struct {
	path, format string
	withKey      bool
}

func openFile(d *Destination, decl *template.Sink, file source.Expanded) (Sink, error) {
	if err := d.setPath(decl, file); err != nil {
		return nil, err
	}
	if decl.PartitionBy != nil {
		return openDirectory(d, decl, localDirectory(d.path), d.path), nil
	}
	format, err := findFormat(decl, file.Real)
	return fileSink{d.path, format, decl.WithKey}, err
}

// Inspect reads the file only if its fingerprint has changed, as after a touch or a copy.
func (s fileSink) Inspect(_ *parallel.Job, last *Receipt) error {
	_, err := os.Lstat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return ErrMissing
	case err != nil:
		return err
	case last == nil:
		return errNotOwned
	case last.Fingerprint == source.FileFingerprint{} && last.Checksum == 0: // a pipe or device
		return nil
	}
	current, err := source.StatFile(s.path)
	if errors.Is(err, fs.ErrNotExist) { // a link whose target was deleted
		return ErrMissing
	}
	if err != nil || current.Size != last.Fingerprint.Size {
		return errModified
	}
	if current.Equal(last.Fingerprint) {
		return nil
	}
	checksum, err := computeChecksum(s.path)
	if err != nil {
		return err
	}
	if checksum != last.Checksum {
		return errModified
	}
	last.Fingerprint = current
	return nil
}

func computeChecksum(path string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	hash := crc32.NewIEEE()
	_, err = io.Copy(hash, file)
	return hash.Sum32(), err
}

func (s fileSink) Replace(job *parallel.Job, d *Delivery) (*Receipt, error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o777); err != nil {
		return nil, err
	}
	hash, receipt := crc32.NewIEEE(), &Receipt{}
	write := func(w io.Writer) error {
		return source.Write(job, io.MultiWriter(w, hash), s.format, d.Schema, d.Rows, source.WriteOptions{WithKey: s.withKey, FileName: s.path})
	}
	err := replaceFile(s.path, write, func(tempPath string) (err error) {
		receipt.Checksum = hash.Sum32()
		if receipt.Fingerprint, err = source.StatFile(tempPath); err != nil {
			return err
		}
		if err := d.checkOwnership(s.Inspect(job, d.Last)); err != nil {
			return err
		}
		return d.Prepare(receipt)
	})
	if err != nil {
		return nil, err
	}
	// The rename updates the change time. Any other difference is someone else's write.
	if renamed, err := source.StatFile(s.path); err == nil {
		receipt.Fingerprint.Changed = renamed.Changed
	}
	return receipt, nil
}
