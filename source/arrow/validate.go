package arrow

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	flatbuffers "github.com/google/flatbuffers/go"

	"edk/source/format"
	"edk/source/infer"
)

// arrow-go allocates whatever counts a file's metadata gives, so one corrupt
// byte could end the process. A metadataValidator checks those counts first.

const (
	magic            = "ARROW1"
	maxMetadataBytes = 64 << 20
)

// Positions of fields in the tables of Arrow's Message.fbs, Schema.fbs and File.fbs.
const (
	messageKind, messageHeader, messageBodySize, messageNotes = 1, 2, 3, 4
	schemaFields, schemaNotes                                 = 1, 2
	fieldType, fieldDictionary, fieldChildren, fieldNotes     = 2, 4, 5, 6
	batchRows, batchBuffers, batchViews                       = 0, 2, 4
	dictionaryID, dictionaryBatch                             = 0, 1
	footerSchema, footerDictionaries, footerBatches           = 1, 2, 3

	kindSchema, kindDictionary, kindBatch = 1, 2, 3
	typeBinaryView, typeStringView        = 23, 24

	noDictionary = -1
)

// A metadataValidator lists the record batches of a file or stream.
type metadataValidator struct {
	data    *io.SectionReader
	isFile  bool
	batches []extent
	fields  int
	views   map[int64]int // how many view fields each dictionary has; the record batches' are under noDictionary
}

type extent struct{ rows, bytes int64 }

var errCount = newCorruptionError("its metadata has an impossible count")

func validateMetadata(data *io.SectionReader) (s *metadataValidator, err error) {
	defer recoverCorruption(&err)
	s = &metadataValidator{data: data, views: map[int64]int{}}
	head, _ := s.read(0, int64(len(magic))) // if it is too short, so is any message
	if s.isFile = string(head) == magic; s.isFile {
		return s, s.validateFile()
	}
	for offset := int64(0); offset >= 0 && err == nil; {
		first := offset == 0
		if offset, err = s.validateMessage(offset); first && (err != nil || offset < 0) && s.fields <= infer.MaxFields {
			return nil, errors.New("this is not an Arrow IPC file or stream (Feather version 1 is not supported)")
		}
	}
	return s, err
}

func (s *metadataValidator) read(offset, n int64) ([]byte, error) {
	if offset < 0 || n < 0 || n > maxMetadataBytes || n > s.data.Size()-offset {
		return nil, newCorruptionError("it is truncated")
	}
	data := make([]byte, n)
	_, err := io.ReadFull(io.NewSectionReader(s.data, offset, n), data)
	return data, err
}

func (s *metadataValidator) validateFile() error {
	end := s.data.Size() - int64(4+len(magic))
	tail, err := s.read(end, int64(4+len(magic)))
	if err != nil {
		return err
	}
	if string(tail[4:]) != magic {
		return newCorruptionError("it is truncated")
	}
	size := int64(binary.LittleEndian.Uint32(tail))
	data, err := s.read(end-size, size)
	if err != nil {
		return err
	}
	footer := root(data)
	if err := s.validateFieldTree(footer.child(footerSchema), schemaFields, schemaNotes, 0, noDictionary); err != nil {
		return err
	}
	const blockSize = 24
	for _, list := range []int{footerDictionaries, footerBatches} {
		start, n := footer.vector(list)
		for i := range n {
			if _, err := s.validateMessage(footer.GetInt64(start + flatbuffers.UOffsetT(i*blockSize))); err != nil {
				return err
			}
		}
	}
	if _, n := footer.vector(footerBatches); n != len(s.batches) {
		return errCount
	}
	return nil
}

// validateMessage checks the message at offset. It returns where the next starts, or -1 at the end of a stream.
func (s *metadataValidator) validateMessage(offset int64) (next int64, err error) {
	defer recoverCorruption(&err)
	size := int64(-1) // which newer writers put before the size
	for i := 0; i < 2 && size == -1; i++ {
		word, err := s.read(offset, 4)
		if err != nil {
			return 0, err
		}
		size, offset = int64(int32(binary.LittleEndian.Uint32(word))), offset+4
	}
	if size == 0 {
		return -1, nil
	}
	data, err := s.read(offset, size)
	if err != nil {
		return 0, err
	}
	body, err := s.validateHeader(data)
	if body > s.data.Size() {
		return 0, errCount
	}
	return offset + size + body, err
}

// validateHeader checks the metadata of one message, and returns the size of its body.
func (s *metadataValidator) validateHeader(data []byte) (body int64, err error) {
	defer recoverCorruption(&err)
	m := root(data)
	body = m.GetInt64Slot(slot(messageBodySize), 0)
	if _, notes := m.vector(messageNotes); notes > len(data)/4 || body < 0 {
		return 0, errCount
	}
	switch header := m.child(messageHeader); m.GetByteSlot(slot(messageKind), 0) {
	case kindSchema:
		err = s.validateFieldTree(header, schemaFields, schemaNotes, 0, noDictionary)
	case kindDictionary:
		_, err = rowsOf(header.child(dictionaryBatch), s.views[header.GetInt64Slot(slot(dictionaryID), 0)])
	case kindBatch:
		var rows int64
		rows, err = rowsOf(header, s.views[noDictionary])
		s.batches = append(s.batches, extent{rows, body})
	default:
		err = newCorruptionError("it has a message of an unknown kind")
	}
	return body, err
}

func rowsOf(batch table, viewFields int) (int64, error) {
	_, buffers := batch.vector(batchBuffers)
	start, n := batch.vector(batchViews)
	if start != 0 && n < viewFields { // arrow-go would read on past the end
		return 0, errCount
	}
	for i := range n {
		if views := batch.GetInt64(start + flatbuffers.UOffsetT(8*i)); views < 0 || views > int64(min(buffers, len(batch.Bytes))) {
			return 0, errCount
		}
	}
	rows := batch.GetInt64Slot(slot(batchRows), 0)
	if rows < 0 || rows >= 1<<31 {
		return 0, errCount
	}
	return rows, nil
}

// validateFieldTree checks a schema or a field, and the fields in it.
func (s *metadataValidator) validateFieldTree(t table, children, notes, depth int, dictionary int64) error {
	start, n := t.vector(children)
	if _, noted := t.vector(notes); max(n, noted) > len(t.Bytes)/4 {
		return errCount
	}
	if s.fields += n; s.fields > infer.MaxFields || depth > format.MaxDepth {
		return fmt.Errorf("the file is past the limits of %d fields and %d levels of nesting", infer.MaxFields, format.MaxDepth)
	}
	for i := range n {
		field, owner := t.at(start+flatbuffers.UOffsetT(4*i)), dictionary
		if field.Offset(slot(fieldDictionary)) != 0 {
			owner = field.child(fieldDictionary).GetInt64Slot(slot(dictionaryID), 0)
			s.views[owner] = 0 // several fields may share one
		}
		if kind := field.GetByteSlot(slot(fieldType), 0); kind == typeBinaryView || kind == typeStringView {
			s.views[owner]++
		}
		if err := s.validateFieldTree(field, fieldChildren, fieldNotes, depth+1, owner); err != nil {
			return err
		}
	}
	return nil
}

// A table is a FlatBuffers table. Reading past its bytes panics.
type table struct{ *flatbuffers.Table }

func root(data []byte) table { return table{&flatbuffers.Table{Bytes: data}}.at(0) }

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) at(pointer flatbuffers.UOffsetT) table {
	return table{&flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(pointer)}}
}

func (t table) child(field int) table {
	return t.at(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

func (t table) vector(field int) (start flatbuffers.UOffsetT, n int) {
	if o := flatbuffers.UOffsetT(t.Offset(slot(field))); o != 0 {
		return t.Vector(o), t.VectorLen(o)
	}
	return 0, 0
}
