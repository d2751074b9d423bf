package remote

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"edk/source/internal/network"
)

// idleTimeout is how long a connection may transfer nothing in either direction.
var idleTimeout = 60 * time.Second

func newTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: network.ConnectTimeout}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSHandshakeTimeout: network.ConnectTimeout,
		DisableKeepAlives:   true,
		DialContext: func(ctx context.Context, protocol, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, protocol, address)
			if err != nil {
				return nil, err
			}
			return idleTimeoutConn{conn, idleTimeout}, nil
		},
	}
}

// An idleTimeoutConn fails when it stalls, however long the whole transfer takes.
type idleTimeoutConn struct {
	net.Conn

	timeout time.Duration
}

func (c idleTimeoutConn) Read(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // fails only once closed, as the read then does
	return c.Conn.Read(b)
}

func (c idleTimeoutConn) Write(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(b)
}

// wrapRequestError removes the URL from a failed request's error.
func wrapRequestError(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return network.WrapError(err)
}

// wrapStatusError marks err as transient if a retry may get another status.
func wrapStatusError(err error, status int, retryAfter string) error {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return network.TransientError{Err: err, RetryAfter: parseRetryAfter(retryAfter)}
	default:
		return err
	}
}

// IsUnavailable reports whether err says that a server of any kind was unreachable, stalled or overloaded.
func IsUnavailable(err error) bool { return errors.Is(err, network.ErrTransient) }

// parseRetryAfter accepts seconds or an HTTP date, and returns 0 for anything else.
func parseRetryAfter(value string) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // saturates on overflow
	return time.Duration(seconds) * time.Second
}
