// Package remote transfers whole files to and from HTTP servers and S3 stores.
// Its errors omit the address, which only the caller knows how to redact.
package remote

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"edk/source/internal/network"
)

var errChanged = errors.New("it changed while the source was being read; try again")

// A Spool is a file to which downloads are appended, one at a time.
type Spool struct {
	File *os.File

	size int64
}

// saveBody appends body and closes it. It returns the content and a hash of it.
func (s *Spool) saveBody(body io.ReadCloser) (content *io.SectionReader, digest string, _ error) {
	defer body.Close()
	hash := xxh3.New()
	size, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(s.File, s.size), hash), body)
	if err != nil {
		return nil, "", fmt.Errorf("the download stopped after %d bytes: %w", size, network.WrapError(err))
	}
	if isHTML(io.NewSectionReader(s.File, s.size, size)) {
		return nil, "", errors.New("the response is an HTML page, not data; use the file's direct URL, and check whether it needs authentication headers")
	}
	content = io.NewSectionReader(s.File, s.size, size)
	s.size += size
	return content, fmt.Sprintf("%x", hash.Sum128().Bytes()), nil
}

// htmlPrefix matches the first tag of an HTML document, after any comments and XML declaration.
var htmlPrefix = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)^(\s|<!--.*?-->|<\?xml.*?\?>)*<(!doctype\s+html|html|head|body|meta|script|title)[\s/>]`)
})

func isHTML(content io.Reader) bool {
	const maxPrefixSize = 256 << 10
	decoded := transform.NewReader(io.LimitReader(content, maxPrefixSize), unicode.BOMOverride(transform.Nop))
	return htmlPrefix().MatchReader(bufio.NewReader(decoded))
}
