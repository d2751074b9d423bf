package remote

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"edk/source/internal/network"
)

// maxPages limits a paginated response. Tests lower it.
var maxPages = 10_000

// A Resource is an HTTP response that may continue through rel="next" links.
type Resource struct {
	URL     *url.URL
	Headers http.Header
	Spool   *Spool
	// GetLastVersion returns the Version that the page at an index had in an earlier call of ListPages, or "".
	GetLastVersion func(index int) string
	// HasSecret reports whether text must stay out of a Version.
	HasSecret func(text string) bool

	transport    *http.Transport
	repeatsLinks bool // the server has sent a Link header with status 304
}

// A Page is one response of a Resource.
type Page struct {
	resource *Resource
	url      *url.URL
	headers  http.Header
	state    pageState
	next     *url.URL
	content  *io.SectionReader // nil until it is downloaded
}

// A pageState is what a later conditional request needs. It is stored as JSON.
type pageState struct {
	Digest string `json:"digest"` // of the content
	ETag   string `json:"etag,omitempty"`
	Scope  string `json:"scope,omitempty"` // a hash of the URLs that the ETag is valid for
	Next   string `json:"next,omitempty"`  // as the link is written
}

// ParseURL parses an http or https address.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("this is not a valid https://, http:// or s3:// address")
	}
	return u, nil
}

// ListPages requests every page, and downloads those that have no ETag or a new one.
func (r *Resource) ListPages(ctx context.Context) ([]*Page, error) {
	r.transport = newTransport()
	r.transport.DisableKeepAlives = false
	pages, err := r.followLinks(ctx, true)
	if err != nil && len(pages) > 0 && pages[len(pages)-1].content == nil { // the stored link may be outdated
		pages, err = r.followLinks(ctx, false)
	}
	return pages, err
}

// Close closes the idle connections.
func (r *Resource) Close() { r.transport.CloseIdleConnections() }

// followLinks returns the pages before a failure along with it.
func (r *Resource) followLinks(ctx context.Context, isConditional bool) (pages []*Page, _ error) {
	headers, visited := r.Headers, map[string]bool{}
	for next := r.URL; next != nil; next = pages[len(pages)-1].next {
		if visited[next.String()] {
			return pages, fmt.Errorf(`the rel="next" link of page %d leads back to an earlier page`, len(pages))
		}
		if len(pages) == maxPages {
			return nil, fmt.Errorf("the response exceeds the limit of %d pages; request larger pages or fewer rows", maxPages)
		}
		visited[next.String()] = true
		if originOf(next) == originOf(r.URL) {
			next.User = r.URL.User
		} else { // a redirect changed the origin
			headers = nil
		}
		var last pageState
		if isConditional {
			_ = json.Unmarshal([]byte(r.GetLastVersion(len(pages))), &last) // without a version, the request is unconditional
		}
		page := &Page{resource: r, url: next, headers: headers}
		if err := network.Retry(ctx, func() error { return page.request(ctx, last) }); err != nil {
			if len(pages) > 0 {
				err = fmt.Errorf("page %d: %w", len(pages)+1, err)
			}
			return pages, err
		}
		pages = append(pages, page)
	}
	return pages, nil
}

// Version changes whenever the page's content does.
func (p *Page) Version() string {
	version, _ := json.Marshal(p.state)
	return string(version)
}

// Fetch returns the page's content, downloading it if ListPages did not.
func (p *Page) Fetch(ctx context.Context) (*io.SectionReader, error) {
	if p.content != nil {
		return p.content, nil
	}
	listed := p.state
	err := network.Retry(ctx, func() error { return p.request(ctx, pageState{}) })
	// Under a weak ETag, the bytes may differ while the meaning does not.
	if err == nil && p.state.ETag != listed.ETag && p.state.Digest != listed.Digest {
		err = errChanged
	}
	return p.content, err
}

// request downloads the page, unless it is as last describes it.
func (p *Page) request(ctx context.Context, last pageState) error {
	response, err := sendRequest(ctx, p.resource.transport, http.MethodGet, p.url, p.headers, last.ETag)
	if err != nil {
		return err
	}
	// The query of a redirect's target is left out, because it is often a signature that changes each time.
	scope := fmt.Sprintf("%.8x", sha256.Sum256([]byte(originOf(p.url)+p.url.RequestURI()+" "+originOf(response.Request.URL)+response.Request.URL.Path)))
	if response.StatusCode == http.StatusNotModified {
		response.Body.Close()
		if scope != last.Scope || p.hasOtherLink(ctx, response, last.Next) {
			return p.request(ctx, pageState{})
		}
		p.state = last
		p.next, err = resolveLink(response, last.Next)
		return err
	}
	var digest string
	if p.content, digest, err = p.resource.Spool.saveBody(response.Body); err != nil {
		return err
	}
	link := findNextLinkOf(response)
	p.state = pageState{Digest: digest}
	if etag := response.Header.Get("ETag"); etag != "" && !p.resource.HasSecret(etag+" "+link) {
		p.state = pageState{digest, etag, scope, link}
	}
	p.next, err = resolveLink(response, link)
	return err
}

// hasOtherLink reports whether an unmodified page has gained, lost or changed its next link. An ETag need not cover
// the link, and status 304 need not repeat it, so this may take a HEAD request. If that fails, the stored link stands.
func (p *Page) hasOtherLink(ctx context.Context, notModified *http.Response, storedLink string) bool {
	r := p.resource
	if r.repeatsLinks = r.repeatsLinks || notModified.Header.Get("Link") != ""; r.repeatsLinks {
		return findNextLinkOf(notModified) != storedLink
	}
	response, err := sendRequest(ctx, r.transport, http.MethodHead, p.url, p.headers, "")
	if err != nil {
		return false
	}
	response.Body.Close()
	return findNextLinkOf(response) != storedLink
}
