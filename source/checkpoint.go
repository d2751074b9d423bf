package source

import (
	"encoding/json"
	"errors"

	"edk/internal/column"
	"edk/source/infer"
)

// A Checkpoint is how far a source has been read. It is stored as JSON, and does not list the files.
type Checkpoint struct {
	// Position is an incremental connector's own state, such as a cursor or an LSN.
	Position json.RawMessage `json:"position,omitempty"`

	// ObjectCount and ObjectHash identify the objects that a source in mode replace has read.
	ObjectCount int    `json:"object_count,omitempty"`
	ObjectHash  string `json:"object_hash,omitempty"`
	// Versions has, by name, the version of each object with needsLastVersion.
	Versions map[string]string `json:"versions,omitempty"`

	// LoadCount is the highest id in the file log of a source in mode append or merge.
	LoadCount int64 `json:"load_count,omitempty"`
	// Statuses has, by id, the entries of the file log whose files have since been touched, renamed or removed.
	Statuses map[int64]FileStatus `json:"statuses,omitempty"`

	// Inference is the state of type inference over the rows so far.
	Inference *infer.State `json:"evidence,omitempty"`
}

// Previous is what the last load left. The zero value describes a first load.
type Previous struct {
	Checkpoint

	// Rows are an incremental source's stored rows, without writes. They are nil for a first load or a reload.
	Rows column.Table
	// FileLog, if not nil, has the FileLogSchema. RolledBackFileLog is the later one that a rollback has just replaced.
	FileLog, RolledBackFileLog column.Table
	// IsRedefined reports that the declaration, or a var in it, has changed since the checkpoint.
	IsRedefined bool
	// Reload asks for a read from scratch. Position is still set, so that the connector can release what it names.
	Reload bool
}

// A Load is what an incremental connector reports, in reader.load, about the inputs that it has added.
type Load struct {
	// FindPosition is called after every row has been read. Its result is stored with them, and is the next load's Previous.Position.
	FindPosition func() (json.RawMessage, error)
	// IsDelta reports that the rows are changes to Previous.Rows, of which the last for each key wins. Otherwise they
	// replace all rows, unless the source accumulates. format.TypedSplit.Deleted marks the rows that delete their key.
	IsDelta bool
	// DefaultKey names the key's fields, for a source that declares no key.
	DefaultKey []string
}

// ErrUnchanged is returned by Read when the input is as Spec.Previous describes it.
var ErrUnchanged = errors.New("the source is unchanged")
