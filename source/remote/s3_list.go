package remote

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/minio/minio-go/v7"
)

// An Entry is an object as it was listed.
type Entry struct {
	Key  string
	ETag string // empty if it is unknown
}

// listPageSize is the most that S3 returns. Tests lower it.
var listPageSize = 1000

// List returns the bucket's objects whose keys start with prefix, in key order. Unless
// isRecursive is set, it omits those with a slash after the prefix. It omits directory markers.
func (o *Object) List(ctx context.Context, prefix string, isRecursive bool) (entries []Entry, _ error) {
	err := o.call(ctx, func(client *minio.Client) error {
		entries = nil
		for info := range client.ListObjectsIter(ctx, o.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: isRecursive, MaxKeys: listPageSize}) {
			if info.Err != nil {
				return info.Err
			}
			if !strings.HasSuffix(info.Key, "/") {
				entries = append(entries, Entry{info.Key, info.ETag})
			}
		}
		return context.Cause(ctx) // cancellation ends the iteration without an error
	})
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, err
}

// Glob returns the objects that the key matches as a pattern. As with local files, an object whose own key looks
// like a pattern is just that object, and wildcards do not match a leading dot. A missing object is no error.
func (o *Object) Glob(ctx context.Context) ([]Entry, error) {
	etag, _, err := o.Stat(ctx)
	switch {
	case err == nil:
		return []Entry{{o.Key, etag}}, nil
	case !errors.Is(err, ErrNoSuchKey) && !errors.Is(err, ErrAccessDenied):
		return nil, err
	case !strings.ContainsAny(o.Key, "*?[{"):
		if errors.Is(err, ErrNoSuchKey) {
			return nil, nil
		}
		return []Entry{{Key: o.Key}}, nil // the download's error has the details that a HEAD response lacks
	case !doublestar.ValidatePattern(o.Key):
		return nil, doublestar.ErrBadPattern
	}
	prefix := o.Key[:strings.IndexAny(o.Key, `*?[{\`)]
	rest, baseLength := o.Key[len(prefix):], strings.LastIndex(prefix, "/")+1
	entries, err := o.List(ctx, prefix, strings.Contains(rest, "/") || strings.Contains(rest, "**"))
	hasHidden := func(key string) bool { return strings.Contains("/"+key[baseLength:], "/.") }
	return slices.DeleteFunc(entries, func(e Entry) bool {
		return !doublestar.MatchUnvalidated(o.Key, e.Key) || hasHidden(e.Key) && !hasHidden(o.Key)
	}), err
}
