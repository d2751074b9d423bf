package remote

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"edk/source/internal/network"
)

// PostJSON sends body to address, and retries transient failures. It follows no redirect, since that would drop the body.
func PostJSON(ctx context.Context, address string, header http.Header, body []byte) error {
	target, err := ParseURL(address)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: newTransport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return network.Retry(ctx, func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
		if err != nil {
			return wrapRequestError(err)
		}
		request.Header = header.Clone()
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil {
			return wrapRequestError(err)
		}
		defer response.Body.Close()
		if status := response.StatusCode; status/100 != 2 {
			return wrapStatusError(fmt.Errorf("the server answered %d %s", status, http.StatusText(status)), status, response.Header.Get("Retry-After"))
		}
		return nil
	})
}
