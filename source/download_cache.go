package source

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// digestSize is the length of the XXH3 hash that ends a cached download.
const digestSize = 16

// cacheDownloads makes objects keep their content in dir, and removes that of any others. In mode replace a change to
// one object has all of them parsed again, and this spares downloading the unchanged ones. The cache is never required:
// a file that is missing or fails its hash is downloaded, so it needs no fsync and its errors are ignored.
func cacheDownloads(dir string, objects []object) {
	isListed := map[string]bool{}
	for i, o := range objects {
		if o.version == "" || len(objects) == 1 { // a single object is read only if it has changed
			continue
		}
		name := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q", o.name, o.version)))
		path := filepath.Join(dir, name)
		isListed[name] = true
		objects[i].fetch = func() (content, error) {
			if cached, ok := openCachedDownload(path); ok {
				return cached, nil
			}
			downloaded, err := o.fetch()
			if err == nil && saveDownload(path, downloaded) != nil {
				_ = os.Remove(path)
			}
			return downloaded, err
		}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !isListed[entry.Name()] {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// openCachedDownload returns the content saved at path, if it matches its hash.
func openCachedDownload(path string) (content, bool) {
	file, err := os.Open(path)
	if err != nil {
		return content{}, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return content{}, false
	}
	size, hasher := info.Size()-digestSize, xxh3.New()
	if _, err := io.CopyN(hasher, file, size); err != nil {
		return content{}, false
	}
	stored, err := io.ReadAll(file)
	actual := hasher.Sum128().Bytes()
	open := func() (readerAtCloser, error) { return os.Open(path) }
	return content{size: size, open: open}, err == nil && bytes.Equal(stored, actual[:])
}

func saveDownload(path string, c content) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	downloaded, err := c.open()
	if err != nil {
		return err
	}
	defer downloaded.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	hasher := xxh3.New()
	if _, err := io.Copy(io.MultiWriter(file, hasher), io.NewSectionReader(downloaded, 0, c.size)); err != nil {
		return err
	}
	digest := hasher.Sum128().Bytes()
	_, err = file.Write(digest[:])
	return err
}
