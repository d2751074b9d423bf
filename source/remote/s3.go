package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"edk/source/internal/network"
)

// S3Scheme starts an S3 address.
const S3Scheme = "s3://"

// The S3 failures that errors.Is distinguishes.
var (
	ErrNoSuchKey          = errors.New("the object does not exist")
	ErrAccessDenied       = errors.New("access is denied")
	ErrPreconditionFailed = errors.New("the upload's precondition failed")
	ErrConflict           = errors.New("another conditional upload is in progress")
)

// An Object is a key in an S3 store. It is not safe for concurrent use.
type Object struct {
	Endpoint    *url.URL
	Bucket, Key string

	credentials *credentials.Credentials // nil until the first request
	region      string
	transport   *http.Transport
}

// ParseObject parses s3://bucket/key. The store is the one that AWS_ENDPOINT_URL names, or else Amazon's.
func ParseObject(address string) (*Object, error) {
	rest, ok := strings.CutPrefix(address, S3Scheme)
	bucket, key, _ := strings.Cut(rest, "/")
	if !ok || bucket == "" || key == "" || strings.HasSuffix(key, "/") {
		return nil, errors.New("an S3 address needs a bucket and a key, as in s3://bucket/prefix/file.csv")
	}
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be https://HOST or http://HOST, with an optional port and no path")
	}
	return &Object{Endpoint: endpoint, Bucket: bucket, Key: key}, nil
}

// WithKey returns another object of the bucket, which shares the credentials and connections that o has so far.
func (o *Object) WithKey(key string) *Object {
	other := *o
	other.Key = key
	return &other
}

// A retryAfterRecorder keeps the last Retry-After header, which minio's errors omit.
type retryAfterRecorder struct {
	*http.Transport

	value atomic.Value
}

func (r *retryAfterRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.Transport.RoundTrip(request)
	if err == nil && response.Header.Get("Retry-After") != "" {
		r.value.Store(response.Header.Get("Retry-After"))
	}
	return response, err
}

func (o *Object) authenticate(ctx context.Context) error {
	if o.credentials != nil {
		return nil
	}
	config, err := loadAWSConfig(ctx)
	if err != nil {
		return err
	}
	value, err := config.resolveCredentials()
	if err == nil {
		o.credentials, o.region = credentials.New(&credentials.Static{Value: value}), config.region
	}
	return err
}

// call runs an idempotent operation with retries, in the region that the store reports for the bucket.
func (o *Object) call(ctx context.Context, operation func(*minio.Client) error) error {
	if err := o.authenticate(ctx); err != nil {
		return err
	}
	if o.transport == nil { // idleTimeout ends its connections
		o.transport = newTransport()
		o.transport.DisableCompression, o.transport.DisableKeepAlives = true, false
		o.transport.MaxIdleConnsPerHost = 16 // for parallel transfers
	}
	return network.Retry(ctx, func() error {
		transport := &retryAfterRecorder{Transport: o.transport}
		client, err := minio.New(o.Endpoint.Host, &minio.Options{
			Creds: o.credentials, Secure: o.Endpoint.Scheme == "https", Region: o.region, Transport: transport,
			MaxRetries: 1, // network.Retry repeats whole operations
		})
		if err != nil {
			return err
		}
		err = operation(client)
		response, ok := errors.AsType[minio.ErrorResponse](err)
		if !ok {
			return wrapRequestError(err)
		}
		if response.Region != "" && response.Region != o.region {
			o.region = response.Region
			return network.TransientError{Err: s3Error{response}}
		}
		retryAfter, _ := transport.value.Load().(string)
		return wrapStatusError(s3Error{response}, response.StatusCode, retryAfter)
	})
}

type s3Error struct{ response minio.ErrorResponse }

func (e s3Error) Error() string {
	message := fmt.Sprintf("the store returned %s: %.200s", e.response.Code, strings.TrimSuffix(e.response.Message, "."))
	if e.Is(ErrAccessDenied) {
		message += "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the credentials file"
	}
	return message
}

func (e s3Error) Is(target error) bool {
	return target == ErrNoSuchKey && e.response.Code == minio.NoSuchKey ||
		target == ErrAccessDenied && e.response.StatusCode == http.StatusForbidden ||
		target == ErrPreconditionFailed && e.response.StatusCode == http.StatusPreconditionFailed ||
		target == ErrConflict && e.response.Code == "ConditionalRequestConflict"
}

// Download appends the object to spool. It fails if etag is neither empty nor the object's.
func (o *Object) Download(ctx context.Context, etag string, spool *Spool) (content *io.SectionReader, _ error) {
	err := o.call(ctx, func(client *minio.Client) error {
		body, info, _, err := minio.Core{Client: client}.GetObject(ctx, o.Bucket, o.Key, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		if etag != "" && info.ETag != etag {
			body.Close()
			return errChanged
		}
		content, _, err = spool.saveBody(body)
		return err
	})
	return content, err
}

// Read calls consume with the object's contents, again after a transient failure, and returns its ETag.
func (o *Object) Read(ctx context.Context, consume func(io.Reader) error) (etag string, _ error) {
	err := o.call(ctx, func(client *minio.Client) error {
		body, info, _, err := minio.Core{Client: client}.GetObject(ctx, o.Bucket, o.Key, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		etag = info.ETag
		return consume(body)
	})
	return etag, err
}

// Remove deletes the object.
func (o *Object) Remove(ctx context.Context) error {
	return o.call(ctx, func(client *minio.Client) error {
		return client.RemoveObject(ctx, o.Bucket, o.Key, minio.RemoveObjectOptions{})
	})
}

const markerHeader = "X-Amz-Meta-Edk-Delivery"

// Stat returns the object's ETag, and the marker that it was uploaded with.
func (o *Object) Stat(ctx context.Context) (etag, marker string, _ error) {
	err := o.call(ctx, func(client *minio.Client) error {
		info, err := client.StatObject(ctx, o.Bucket, o.Key, minio.StatObjectOptions{})
		etag, marker = info.ETag, info.Metadata.Get(markerHeader)
		return err
	})
	return etag, marker, err
}

// UploadOptions holds an upload's metadata and preconditions.
type UploadOptions struct {
	Marker    string // ASCII text to store in the object's metadata
	IfMatch   string // the ETag that the existing object must have
	IfMissing bool
}

// Upload atomically replaces the object with a file's contents, and returns its ETag.
func (o *Object) Upload(ctx context.Context, file *os.File, options UploadOptions) (etag string, _ error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	return o.upload(ctx, file, info.Size(), options)
}

// UploadBytes is Upload for contents in memory.
func (o *Object) UploadBytes(ctx context.Context, data []byte, options UploadOptions) (etag string, _ error) {
	return o.upload(ctx, bytes.NewReader(data), int64(len(data)), options)
}

func (o *Object) upload(ctx context.Context, content io.ReaderAt, size int64, options UploadOptions) (etag string, err error) {
	put := minio.PutObjectOptions{
		SendContentMd5: true, UserMetadata: map[string]string{markerHeader: options.Marker},
		DisableMultipart: options.IfMissing || options.IfMatch != "", // minio completes a multipart upload unconditionally
	}
	if options.IfMissing {
		put.SetMatchETagExcept("*")
	} else if options.IfMatch != "" {
		put.SetMatchETag(options.IfMatch)
	}
	err = o.call(ctx, func(client *minio.Client) error {
		uploaded, err := client.PutObject(ctx, o.Bucket, o.Key, io.NewSectionReader(content, 0, size), size, put)
		etag = uploaded.ETag
		return err
	})
	return etag, err
}
