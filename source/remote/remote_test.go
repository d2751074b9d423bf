package remote

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"edk/source/internal/formattest"
	"edk/source/internal/network"
)

func startServer(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func createFile(t *testing.T, contents string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err == nil {
		_, err = file.WriteString(contents)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func downloadText(t *testing.T, address string, headers http.Header) (string, error) {
	if !strings.HasPrefix(address, S3Scheme) {
		contents, _, err := downloadPages(t, address, headers, nil)
		return contents, err
	}
	object, err := ParseObject(address)
	if err != nil {
		return "", err
	}
	content, err := object.Download(t.Context(), "", &Spool{File: createFile(t, "")})
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(content)
	return string(data), err
}

// downloadPages returns the contents that had to be downloaded, and "-" for a page that was unmodified.
func downloadPages(t *testing.T, address string, headers http.Header, lastVersions map[int]string) (string, map[int]string, error) {
	first, err := ParseURL(address)
	if err != nil {
		return "", nil, err
	}
	resource := &Resource{
		URL: first, Headers: headers, Spool: &Spool{File: createFile(t, "")},
		GetLastVersion: func(index int) string { return lastVersions[index] },
		HasSecret:      func(text string) bool { return strings.Contains(text, "secret") },
	}
	pages, err := resource.ListPages(t.Context())
	defer resource.Close()
	contents, versions := make([]string, len(pages)), map[int]string{}
	for i, page := range pages {
		contents[i], versions[i] = "-", page.Version()
		if page.content != nil {
			data, _ := io.ReadAll(page.content)
			contents[i] = string(data)
		}
	}
	return strings.Join(contents, "|"), versions, err
}

func requireContent(t *testing.T, address string, headers http.Header, expected string) {
	t.Helper()
	if actual, err := downloadText(t, address, headers); actual != expected || err != nil {
		t.Fatalf("got %.80q, %v; expected %.80q", actual, err, expected)
	}
}

func sendTruncated(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "1000")
	w.Header().Set("Last-Modified", time.Unix(0, 0).UTC().Format(http.TimeFormat))
	fmt.Fprint(w, "the first few bytes")
}

func TestRetriesRestartTheDownload(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	requireContent(t, startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			sendTruncated(w, r)
		default:
			fmt.Fprint(w, "whole")
		}
	}), nil, "whole")
}

func TestFailures(t *testing.T) {
	t.Parallel()
	for message, c := range map[string]struct {
		calls  int32
		handle http.HandlerFunc
	}{
		"stopped after 19 bytes": {network.MaxAttempts, sendTruncated},
		"stopped after 5 bytes": {network.MaxAttempts, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "chunk")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}},
		"404 Not Found":       {1, http.NotFound},
		"206 Partial Content": {1, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusPartialContent) }},
		"more than 10 times":  {maxRedirects + 1, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) }},
		"an HTML page":        {1, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "\n<!DOCTYPE html>\n<p>Sign in") }},
		"exceeds the limit of 60 s": {1, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusTooManyRequests)
		}},
		"back to an earlier page": {2, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Link", "</2>; rel=next") }},
		"another origin":          {1, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Link", "<https://"+r.Host+">; rel=next") }},
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			_, err := downloadText(t, startServer(t, func(w http.ResponseWriter, r *http.Request) { calls.Add(1); c.handle(w, r) }), nil)
			if formattest.AssertError(t, err, message); calls.Load() != c.calls {
				t.Errorf("asked %d times, expected %d", calls.Load(), c.calls)
			}
		})
	}
}

func TestIdleTimeout(t *testing.T) {
	defer func(original time.Duration) { idleTimeout = original }(idleTimeout)
	idleTimeout = 20 * time.Millisecond
	_, err := downloadText(t, startServer(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), nil)
	formattest.AssertError(t, err, "timed out")
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	relay := func(w http.ResponseWriter, r *http.Request) {
		if to, ok := strings.CutPrefix(r.URL.RawQuery, "to="); ok {
			w.Header().Set("Location", to)
			w.WriteHeader(http.StatusFound)
		}
		fmt.Fprintf(w, "[%s%s%s]", r.Header.Get("X-Token"), r.Header.Get("Authorization"), r.Referer())
	}
	home, other := startServer(t, relay), startServer(t, relay)
	headers := http.Header{"X-Token": {"a"}, "Authorization": {"b"}}
	requireContent(t, home+"?to=/moved", headers, "[ab]")
	requireContent(t, home+"?to="+other, headers, "[]")
	requireContent(t, home+"?to="+other+"?to="+home, headers, "[]")
}

func TestCompressionInTransit(t *testing.T) {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	fmt.Fprint(w, "rows")
	w.Close()
	server := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(compressed.Bytes())
	})
	requireContent(t, server+"/a.csv", nil, "rows")
	requireContent(t, server+"/a.csv.gz", nil, compressed.String())
}

func TestS3(t *testing.T) {
	address := formattest.Bucket(t) + "/a prefix/é+%20" + rand.Text() + ".csv"
	object, err := ParseObject(address)
	if err != nil {
		t.Fatal(err)
	}
	_, err = downloadText(t, address, nil)
	formattest.AssertError(t, err, "NoSuchKey")
	for i, contents := range []string{strings.Repeat("several parts ", 1_500_000), "", "small"} {
		if _, _, err := object.Stat(t.Context()); errors.Is(err, ErrNoSuchKey) != (i == 0) {
			t.Fatal(err)
		}
		uploadedETag, err := object.Upload(t.Context(), createFile(t, contents), UploadOptions{Marker: `a "b", c`})
		if err != nil {
			t.Fatal(err)
		}
		if etag, marker, err := object.Stat(t.Context()); etag != uploadedETag || marker != `a "b", c` {
			t.Fatal(etag, uploadedETag, marker, err)
		}
		for _, options := range []UploadOptions{{IfMissing: true}, {IfMatch: "stale"}} {
			if _, err := object.Upload(t.Context(), createFile(t, "rejected"), options); !errors.Is(err, ErrPreconditionFailed) {
				t.Fatal(options, err)
			}
		}
		requireContent(t, address, nil, contents)
	}

	profile := "[default]\naws_access_key_id = " + os.Getenv("AWS_ACCESS_KEY_ID") + "\naws_secret_access_key = " + os.Getenv("AWS_SECRET_ACCESS_KEY")
	formattest.UseStore(t, object.Endpoint.String())
	_, err = downloadText(t, address, nil)
	formattest.AssertError(t, err, "AWS_ACCESS_KEY_ID")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", createFile(t, profile).Name())
	requireContent(t, address, nil, "small")
}

func TestS3TruncatedBody(t *testing.T) {
	formattest.UseStore(t, startServer(t, sendTruncated))
	t.Setenv("AWS_REGION", "us-east-1")
	_, err := downloadText(t, "s3://bucket/a.csv", nil)
	formattest.AssertError(t, err, "stopped after 19 bytes")
}

func TestPagination(t *testing.T) {
	defer func(original int) { maxPages = original }(maxPages)
	server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		w.Header().Add("Link", `<?page=0>; rel="first"; title="a, <b>; rel=next"`)
		if page < 2 {
			w.Header().Add("Link", fmt.Sprintf(`<?page=9>; rel="next-archive", <?ids=1,2&page=%d>; REL="last Next"`, page+1))
		}
		_, password, _ := r.BasicAuth()
		fmt.Fprint(w, page, r.Header.Get("X-Token"), password)
	})
	requireContent(t, strings.Replace(server, "//", "//user:p@", 1)+"/a.csv", http.Header{"X-Token": {"t"}}, "0tp|1tp|2tp")
	redirector := startServer(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, server, http.StatusFound) })
	requireContent(t, redirector, http.Header{"X-Token": {"t"}}, "0|1|2")
	maxPages = 2
	_, err := downloadText(t, server, nil)
	formattest.AssertError(t, err, "limit of 2 pages")
}

func TestRetryAfter(t *testing.T) {
	var retryTime atomic.Int64
	server := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		if retryTime.CompareAndSwap(0, time.Now().Add(time.Second).UnixNano()) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Last-Modified", time.Unix(0, 0).UTC().Format(http.TimeFormat))
		fmt.Fprint(w, time.Now().UnixNano() >= retryTime.Swap(0))
	})
	requireContent(t, server, nil, "true")
	formattest.UseStore(t, server)
	t.Setenv("AWS_REGION", "us-east-1")
	requireContent(t, "s3://bucket/a.csv", nil, "true")
}

func TestHTMLDetection(t *testing.T) {
	for content, expected := range map[string]bool{
		"\ufeff<!doctype html>": true,
		"<!-- " + strings.Repeat("licence\n", 500) + "-->\n<!-- b --><HTML>": true,
		`<?xml version="1.0"?><html xmlns="x">`:                              true,
		"\xff\xfe<\x00h\x00t\x00m\x00l\x00>\x00":                             true,
		"<head><title>Sign in":                                               true,
		"<header>,b\n1,2":                                                    false,
		"a,b\n<html>,2":                                                      false,
		"":                                                                   false,
	} {
		if isHTML(strings.NewReader(content)) != expected {
			t.Errorf("isHTML(%.40q) is not %t", content, expected)
		}
	}
}

func FuzzFindNextLink(f *testing.F) {
	f.Add(`<a>; title="x\", y"; rel="next", <b>; rel=prev`)
	f.Fuzz(func(t *testing.T, header string) {
		if target := findNextLink(header); !strings.Contains(header, target) {
			t.Fatalf("%q is not in the header", target)
		}
	})
}
