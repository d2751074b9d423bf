package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const maxRedirects = 10

// The syntax of a Link header (RFC 8288): a target with its parameters, and one parameter.
var (
	linkPattern          = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<([^>]*)>((?:"(?:\\.|[^"\\])*"|[^,"])*)`) })
	linkParameterPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`;\s*([^\s;=]+)\s*=\s*("(?:\\.|[^"\\])*"|[^;]*)`) })
)

// findNextLink returns the target of the first link whose relation types include "next", or "".
func findNextLink(header string) string {
	for _, link := range linkPattern().FindAllStringSubmatch(header, -1) {
		for _, parameter := range linkParameterPattern().FindAllStringSubmatch(strings.ToLower(link[2]), -1) {
			if parameter[1] == "rel" && slices.Contains(strings.Fields(strings.Trim(parameter[2], `"' `)), "next") {
				return strings.TrimSpace(link[1])
			}
		}
	}
	return ""
}

// findNextLinkOf returns the target of the link to the page after response, or "".
func findNextLinkOf(response *http.Response) string {
	return findNextLink(strings.Join(response.Header.Values("Link"), ","))
}

// resolveLink returns the URL of a response's next link, or nil if target is empty.
func resolveLink(response *http.Response, target string) (*url.URL, error) {
	if target == "" {
		return nil, nil
	}
	next, err := response.Request.URL.Parse(target)
	if err != nil {
		return nil, errors.New(`the rel="next" link is not a valid URL`)
	}
	if originOf(next) != originOf(response.Request.URL) {
		return nil, errors.New(`the rel="next" link has another origin (scheme, host or port), so the remaining pages cannot be read`)
	}
	return next, nil
}

// sendRequest follows redirects, and returns a response with status 200 or, if ifNoneMatch is set, 304.
func sendRequest(ctx context.Context, transport http.RoundTripper, method string, target *url.URL, headers http.Header, ifNoneMatch string) (*http.Response, error) {
	request := &http.Request{Method: method, URL: target, Host: headers.Get("Host"), Header: http.Header{"User-Agent": {"edk"}}}
	if strings.HasSuffix(strings.ToLower(target.Path), ".gz") {
		// Servers often send such a file with Content-Encoding: gzip, and it would be decompressed twice.
		request.Header.Set("Accept-Encoding", "identity")
	}
	maps.Copy(request.Header, headers)
	if ifNoneMatch != "" {
		request.Header.Set("If-None-Match", ifNoneMatch)
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return fmt.Errorf("the server redirected more than %d times", maxRedirects)
		}
		if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
			return errors.New("the server redirected from https to an insecure URL")
		}
		next.Header.Del("Referer")
		if slices.ContainsFunc(via, func(r *http.Request) bool { return originOf(r.URL) != originOf(next.URL) }) {
			for name := range headers {
				next.Header.Del(name)
			}
		}
		return nil
	}}
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		return nil, wrapRequestError(err)
	}
	if status := response.StatusCode; status != http.StatusOK && (status != http.StatusNotModified || ifNoneMatch == "") {
		response.Body.Close()
		err := fmt.Errorf("the server returned %d %s", status, http.StatusText(status))
		return nil, wrapStatusError(err, status, response.Header.Get("Retry-After"))
	}
	return response, nil
}

func originOf(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}
