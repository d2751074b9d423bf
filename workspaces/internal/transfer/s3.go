package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"edk/source/remote"
)

// An s3Backend is a remote under a key prefix. A file's revision is its ETag.
type s3Backend struct {
	// head makes the first request, so that the other objects share its credentials and connections.
	head *remote.Object
}

func openS3(address string) (backend, error) {
	address = strings.TrimRight(strings.TrimPrefix(address, remote.S3Scheme), "/")
	if bucket, _, _ := strings.Cut(address, "/"); bucket == "" || strings.ContainsAny(bucket, ":@") {
		return nil, errors.New("an S3 remote is s3://bucket/prefix, with its credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	head, err := remote.ParseObject(remote.S3Scheme + address + "/" + headName)
	return s3Backend{head}, err
}

func (b s3Backend) getLocation() string {
	return "s3 " + b.head.Endpoint.Host + "/" + b.head.Bucket + "/" + b.head.Key
}

func (b s3Backend) getObject(name string) *remote.Object {
	if name == headName {
		return b.head
	}
	return b.head.WithKey(strings.TrimSuffix(b.head.Key, headName) + name)
}

func (b s3Backend) read(ctx context.Context, name string, consume func(io.Reader) error) (string, error) {
	etag, err := b.getObject(name).Read(ctx, consume)
	if errors.Is(err, remote.ErrNoSuchKey) {
		return "", fs.ErrNotExist
	}
	return etag, err
}

func (b s3Backend) exists(ctx context.Context, name string) (bool, error) {
	_, _, err := b.getObject(name).Stat(ctx)
	if errors.Is(err, remote.ErrNoSuchKey) {
		return false, nil
	}
	return err == nil, err
}

func (b s3Backend) write(ctx context.Context, name string, data []byte) error {
	_, err := b.getObject(name).UploadBytes(ctx, data, remote.UploadOptions{})
	return err
}

func (b s3Backend) swap(ctx context.Context, name, revision string, data []byte) error {
	_, err := b.getObject(name).UploadBytes(ctx, data, remote.UploadOptions{IfMatch: revision, IfMissing: revision == ""})
	if errors.Is(err, remote.ErrPreconditionFailed) || errors.Is(err, remote.ErrConflict) {
		return errHeadMoved
	}
	return err
}
