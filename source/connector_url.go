package source

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"edk/internal/fsutil"
	"edk/source/remote"
	"edk/template"
)

// A urlConnector reads the pages of an HTTP resource, or S3 objects.
type urlConnector struct{ spec Spec }

func newURLConnector(spec Spec) Connector {
	if !spec.Source.URL.Given() {
		return nil
	}
	return urlConnector{spec}
}

func (urlConnector) LocalFiles() []template.Pattern { return nil }

// A download is the state of one read of a URL.
type download struct {
	*reader

	address Expanded
	secrets []Expanded // the address and the headers
	spool   *remote.Spool
}

func (c urlConnector) Open(r *reader) error {
	variables := c.spec.variables()
	address, err := variables.Expand(c.spec.Source.URL)
	if err != nil {
		return err
	}
	d, headers := download{reader: r, address: address, secrets: []Expanded{address}}, http.Header{}
	for _, h := range c.spec.Source.Headers {
		value, err := variables.Expand(h.Value)
		if err != nil {
			return err
		}
		headers.Add(h.Name.Text, value.Real)
		d.secrets = append(d.secrets, value)
	}
	file, err := fsutil.CreateTemp(r.job.TempDir)
	if err != nil {
		return err
	}
	r.addCleanup(func() { file.Close() })
	d.spool = &remote.Spool{File: file.File}
	var objects []object
	switch {
	case !strings.HasPrefix(address.Real, remote.S3Scheme):
		objects, err = d.listPages(headers)
	case len(headers) > 0:
		err = errors.New("headers apply to http and https only")
	default:
		objects, err = d.listS3Objects()
	}
	if err != nil {
		return d.wrapError(address.Shown, err)
	}
	if c.spec.DownloadDir != "" {
		cacheDownloads(c.spec.DownloadDir, objects)
	}
	return r.addObjects(objects)
}

func (d download) wrapError(name string, err error) error {
	return fmt.Errorf("%s: %w", name, RedactAddresses(err, d.secrets...))
}

func (d download) newObject(name, path, version string, fetch func() (*io.SectionReader, error)) object {
	return object{name: name, path: path, version: version, fetch: func() (content, error) {
		section, err := fetch()
		if err != nil {
			return content{}, d.wrapError(name, err)
		}
		return content{size: section.Size(), open: func() (readerAtCloser, error) { return nopCloserAt{section}, nil }}, nil
	}}
}

func (d download) formatPageName(index int) string {
	if index == 0 {
		return d.address.Shown
	}
	return fmt.Sprintf("%s (page %d)", d.address.Shown, index+1)
}

func (d download) listPages(headers http.Header) ([]object, error) {
	first, err := remote.ParseURL(d.address.Real)
	if err != nil {
		return nil, err
	}
	resource := &remote.Resource{
		URL: first, Headers: headers, Spool: d.spool,
		GetLastVersion: func(index int) string { return d.getLastVersion(d.formatPageName(index)) },
		HasSecret:      func(text string) bool { return RedactAddresses(errors.New(text), d.secrets...).Error() != text },
	}
	pages, err := resource.ListPages(d.job)
	d.addCleanup(resource.Close)
	objects := make([]object, len(pages))
	for i, page := range pages {
		objects[i] = d.newObject(d.formatPageName(i), first.Path, page.Version(), func() (*io.SectionReader, error) { return page.Fetch(d.job) })
		objects[i].needsLastVersion = true
	}
	return objects, err
}

func (d download) listS3Objects() ([]object, error) {
	pattern, err := remote.ParseObject(d.address.Real)
	if err != nil {
		return nil, err
	}
	entries, err := pattern.Glob(d.job)
	if err == nil && len(entries) == 0 && !d.spec.Source.AllowEmpty && d.spec.Previous.Rows == nil { // accumulated rows outlive their objects
		err = errors.New("no object matches; allow_empty: true accepts that")
	}
	base, _ := doublestar.SplitPattern(pattern.Key)
	objects := make([]object, len(entries))
	for i, entry := range entries {
		name := redactName(remote.S3Scheme+pattern.Bucket+"/"+entry.Key, d.address)
		objects[i] = d.newObject(name, entry.Key, entry.ETag, func() (*io.SectionReader, error) {
			return pattern.WithKey(entry.Key).Download(d.job, entry.ETag, d.spool)
		})
		if entry.Key != pattern.Key {
			objects[i].partitions = parsePartitions(strings.TrimPrefix(entry.Key, base+"/"))
		}
	}
	return objects, err
}
