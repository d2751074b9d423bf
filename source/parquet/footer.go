package parquet

import (
	pq "github.com/parquet-go/parquet-go/format"
)

// fileMetadata is the part of a footer that reading needs. The structures of parquet-go
// require the value of a key-value entry, which the format makes optional.
type fileMetadata struct {
	Schema    []pq.SchemaElement `thrift:"2,required"`
	NumRows   int64              `thrift:"3,required"`
	RowGroups []rowGroupMetadata `thrift:"4,required"`
	KeyValues []keyValue         `thrift:"5,optional"`
}

type keyValue struct {
	Key   string `thrift:"1,required"`
	Value string `thrift:"2,optional"`
}

type rowGroupMetadata struct {
	Columns       []chunkLocation `thrift:"1,required"`
	TotalByteSize int64           `thrift:"2,required"`
	NumRows       int64           `thrift:"3,required"`
}

type chunkLocation struct {
	FilePath       string                  `thrift:"1,optional"`
	MetaData       chunkMetadata           `thrift:"3,optional"`
	CryptoMetadata pq.ColumnCryptoMetaData `thrift:"8,optional"`
}

type chunkMetadata struct {
	Type                 pq.Type             `thrift:"1,required"`
	Codec                pq.CompressionCodec `thrift:"4,required"`
	NumValues            int64               `thrift:"5,required"`
	DataPageOffset       int64               `thrift:"9,required"`
	DictionaryPageOffset int64               `thrift:"11,optional"`
}
