package sink

import (
	"errors"
	"os"
	"strings"

	"edk/internal/fsutil"
	"edk/internal/parallel"
	"edk/source"
	"edk/source/remote"
	"edk/template"
)

type objectSink struct {
	object  *remote.Object
	format  string
	withKey bool
}

func openObject(d *Destination, decl *template.Sink, address source.Expanded) (Sink, error) {
	if decl.PartitionBy != nil {
		address.Real = strings.TrimSuffix(address.Real, "/")
	}
	object, err := remote.ParseObject(address.Real)
	if err != nil {
		return nil, err
	}
	d.location = "s3 " + object.Endpoint.Host + "/" + object.Bucket + "/" + object.Key
	if decl.PartitionBy != nil {
		return openDirectory(d, decl, s3Directory{object}, object.Key), nil
	}
	format, err := findFormat(decl, object.Key)
	return objectSink{object, format, decl.WithKey}, err
}

// Inspect compares ETags, or markers if the receipt was prepared before the ETag was known.
func (s objectSink) Inspect(job *parallel.Job, last *Receipt) error {
	etag, marker, err := s.object.Stat(job)
	switch {
	case errors.Is(err, remote.ErrNoSuchKey):
		return ErrMissing
	case err != nil:
		return err
	case last == nil:
		return errNotOwned
	case last.ETag == etag || last.ETag == "" && last.Marker == marker:
		last.ETag = etag
		return nil
	}
	return errModified
}

func (s objectSink) Replace(job *parallel.Job, d *Delivery) (*Receipt, error) {
	file, err := fsutil.CreateTemp(job.TempDir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := source.Write(job, file, s.format, d.Schema, d.Rows, source.WriteOptions{WithKey: s.withKey, FileName: s.object.Key}); err != nil {
		return nil, err
	}
	inspectErr := d.checkOwnership(s.Inspect(job, d.Last))
	isUnreadable := errors.Is(inspectErr, remote.ErrAccessDenied)
	if inspectErr != nil && !isUnreadable {
		return nil, inspectErr
	}
	receipt := &Receipt{Marker: d.Marker}
	if err := d.Prepare(receipt); err != nil {
		return nil, err
	}
	if isUnreadable && !d.Adopt {
		receipt.ETag, err = s.uploadConditionally(job, file.File, d)
	} else {
		receipt.ETag, err = s.object.Upload(job, file.File, remote.UploadOptions{Marker: d.Marker})
	}
	return receipt, err
}

// uploadConditionally has the store check ownership, for credentials that cannot read the object.
func (s objectSink) uploadConditionally(job *parallel.Job, file *os.File, d *Delivery) (etag string, err error) {
	conflict := errNotOwned
	if d.Last != nil {
		etag, err = s.object.Upload(job, file, remote.UploadOptions{Marker: d.Marker, IfMatch: d.Last.ETag})
		if errors.Is(err, remote.ErrAccessDenied) { // on Amazon S3, If-Match needs permission to read
			return s.object.Upload(job, file, remote.UploadOptions{Marker: d.Marker})
		}
		if !errors.Is(err, remote.ErrPreconditionFailed) && !errors.Is(err, remote.ErrNoSuchKey) {
			return etag, err
		}
		conflict = errModified
	}
	etag, err = s.object.Upload(job, file, remote.UploadOptions{Marker: d.Marker, IfMissing: true})
	if errors.Is(err, remote.ErrPreconditionFailed) {
		return "", conflict
	}
	return etag, err
}
