package parquet

import (
	"fmt"

	pq "github.com/parquet-go/parquet-go/format"
)

// A chunk walks the pages of one column of one row group.
type chunk struct {
	*leaf

	file  *file
	codec pq.CompressionCodec

	offset     int64 // of the next header
	unread     int64 // entries in the pages from there on
	row        int64 // rows of the file that have been handed out
	dictionary *page
	page       *page
	next       int // the first entry of page that has not been handed out
}

// A span is some entries of a page.
type span struct {
	*page

	from, to int
}

func (f *file) newChunk(l *leaf, group *rowGroupMetadata, before int64) (*chunk, error) {
	if len(group.Columns) != len(f.leaves) {
		return nil, newCorruptionError("a row group lacks columns")
	}
	c := &group.Columns[l.index]
	if c.FilePath != "" || c.CryptoMetadata.Value != nil {
		return nil, fmt.Errorf("field %q is encrypted or kept in another file, which is not supported", l.path[0])
	}
	meta := &c.MetaData
	if meta.Type != l.Type.V || l.max.rep == 0 && meta.NumValues != group.NumRows {
		return nil, newCorruptionError("a column disagrees with its row group")
	}
	start := meta.DataPageOffset
	if meta.DictionaryPageOffset > 0 && (meta.DictionaryPageOffset < start || start == 0) {
		start = meta.DictionaryPageOffset
	}
	return &chunk{leaf: l, file: f, codec: meta.Codec, offset: start, unread: meta.NumValues, row: before, page: &page{}}, nil
}

// countReadyEntries returns how many entries are left in the current page, turning to the next if there are none.
func (c *chunk) countReadyEntries() (int, error) {
	for c.next == c.page.len && c.unread > 0 {
		p, err := c.readHeader()
		if err != nil {
			return 0, err
		}
		switch p.header.Type {
		case pq.DictionaryPage:
			c.dictionary = p
		case pq.DataPage, pq.DataPageV2:
			p.dictionary = c.dictionary
			if c.page, c.next, c.unread = p, 0, c.unread-int64(p.len); c.unread < 0 {
				return 0, errLevels
			}
		}
	}
	return c.page.len - c.next, nil
}

func (c *chunk) readHeader() (*page, error) {
	p := &page{chunk: c, rowOffset: c.row}
	// A header is usually tiny, but its statistics can hold whole values.
	for size := int64(512); p.offset == 0; size *= 32 {
		left := c.file.size - c.offset
		if c.offset <= 0 || left <= 0 || size > maxPageBytes {
			return nil, newCorruptionError("a page is not where it should be")
		}
		data := make([]byte, min(size, left))
		if err := c.file.readAt(data, c.offset); err != nil {
			return nil, err
		}
		if n, err := unmarshal(data, &p.header); err == nil {
			p.offset = c.offset + int64(n)
		} else if size >= left {
			return nil, newCorruptionError("a page's header is unreadable")
		}
	}
	h := &p.header
	c.offset = p.offset + int64(h.CompressedPageSize)
	switch h.Type {
	case pq.DictionaryPage:
		p.len = int(h.DictionaryPageHeader.V.NumValues)
	case pq.DataPage:
		p.len = int(h.DataPageHeader.V.NumValues)
	case pq.DataPageV2:
		p.len = int(h.DataPageHeaderV2.V.NumValues)
	}
	if min(p.len, int(h.CompressedPageSize), int(h.UncompressedPageSize)) < 0 || c.offset > c.file.size {
		return nil, newCorruptionError("a page runs past the end")
	}
	if p.len > maxPageValues || max(h.CompressedPageSize, h.UncompressedPageSize) > maxPageBytes {
		return nil, errLargePage
	}
	return p, nil
}

// take returns the entries of the next rows. It decodes the pages of a
// repeated leaf, since only their levels tell where a row ends.
func (c *chunk) take(rows int) (spans []span, err error) {
	for end := c.row + int64(rows); c.row < end || c.max.rep > 0; {
		ready, err := c.countReadyEntries()
		if err != nil {
			return nil, err
		}
		if ready == 0 && c.row < end {
			return nil, errLevels
		}
		from := c.next
		if c.max.rep == 0 {
			n := min(ready, int(end-c.row))
			c.next, c.row = c.next+n, c.row+int64(n)
		} else if ready > 0 {
			e, err := c.page.load()
			if err != nil {
				return nil, err
			}
			for ; c.next < len(e.reps) && (e.reps[c.next] > 0 || c.row < end); c.next++ {
				if e.reps[c.next] == 0 {
					c.row++
				}
			}
		}
		if c.next == from {
			break
		}
		spans = append(spans, span{c.page, from, c.next})
	}
	return spans, nil
}

func (c *chunk) hasUnreadEntries() bool { return c.unread > 0 || c.next < c.page.len }
