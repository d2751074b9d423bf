// Package network holds the timeouts, retry policy and error messages that all network connectors share.
package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// Limits on connecting and retrying.
const (
	ConnectTimeout = 15 * time.Second
	MaxAttempts    = 3
	MaxRetryAfter  = 60 * time.Second
)

// A TransientError is a failure that a retry may resolve.
type TransientError struct {
	Err        error
	RetryAfter time.Duration // the minimum delay that the server requested, or 0
}

func (t TransientError) Error() string { return t.Err.Error() }
func (t TransientError) Unwrap() error { return t.Err }

// ErrTransient matches every TransientError, even one whose message has been redacted.
var ErrTransient = errors.New("a transient failure")

// Is reports whether target is ErrTransient.
func (TransientError) Is(target error) bool { return target == ErrTransient }

// Retry calls attempt, which must be idempotent, until it returns anything but a TransientError.
func Retry(ctx context.Context, attempt func() error) error {
	for n, backoff := 1, 250*time.Millisecond; ; n, backoff = n+1, 3*backoff {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		transient, ok := errors.AsType[TransientError](err)
		if !ok || n == MaxAttempts {
			return err
		}
		if transient.RetryAfter > MaxRetryAfter {
			return fmt.Errorf("%w; its Retry-After of %.0f s exceeds the limit of %.0f s", err, transient.RetryAfter.Seconds(), MaxRetryAfter.Seconds())
		}
		select {
		case <-time.After(max(backoff, transient.RetryAfter)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// WrapError converts a network failure to a TransientError that omits the
// addresses, which may derive from a secret. Other errors pass through.
func WrapError(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return errors.New("no such host")
		}
		return TransientError{Err: errors.New("the DNS lookup of the host failed")}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return TransientError{Err: errors.New("timed out waiting for the server")}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if inner, ok := errors.AsType[*net.OpError](op.Err); ok {
			op = inner
		}
		return TransientError{Err: op.Err}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return TransientError{Err: errors.New("the connection closed before the response was complete")}
	}
	return err
}
