// Package transfer copies a workspace's versions to and from a remote: a directory or an S3 prefix that holds
// immutable objects named by their SHA-256, and one head that is replaced by conditional write.
// docs/storage.md has the layout and its invariants.
package transfer

import (
	"context"
	"errors"
	"io"
	"strings"

	"edk/internal/diag"
	"edk/source/remote"
)

// The errors that callers may distinguish.
var (
	ErrNoRemote       = errors.New("nothing has been pushed there")
	ErrNotFastForward = errors.New("not a fast-forward")
	ErrCorrupt        = errors.New("the remote is damaged")
)

var errHeadMoved = errors.New("another push changed the remote")

// A backend stores a remote's files, whose names are slash-separated. After a
// first call has returned, it is safe for concurrent use.
type backend interface {
	// getLocation identifies the remote, however its address is written.
	getLocation() string
	// read calls consume with a file's contents, again after a transient failure, and returns the file's
	// revision. It returns fs.ErrNotExist if there is no such file.
	read(ctx context.Context, name string, consume func(io.Reader) error) (revision string, err error)
	exists(ctx context.Context, name string) (bool, error)
	// write stores a file atomically and durably.
	write(ctx context.Context, name string, data []byte) error
	// swap is write if the file has that revision, or is missing and revision is empty. Otherwise it returns errHeadMoved.
	swap(ctx context.Context, name, revision string, data []byte) error
}

func openBackend(address string) (backend, error) {
	scheme, _, isURL := strings.Cut(address, "://")
	switch {
	case strings.HasPrefix(address, remote.S3Scheme):
		return openS3(address)
	case address == "":
		return nil, errors.New("the remote's address is empty")
	case isURL && len(scheme) > 1: // C:// is a path on Windows
		return nil, diag.Errorf(diag.Pos{}, "a remote cannot be at a %s:// URL", scheme).Hintf("give s3://bucket/prefix or a directory")
	}
	return openDirectory(address)
}
