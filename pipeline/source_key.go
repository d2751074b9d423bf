package pipeline

import (
	"fmt"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/bind"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
	"edk/template"
)

// Keying says how a source's rows get their keys.
type Keying struct {
	Source      string          // its name, for messages
	Key         []template.Expr // nil keys rows by position
	OnDuplicate string          // "first" or "last"; anything else rejects a repeated key
	DeleteWhen  template.Expr
	Vars        template.Vars
	// Zone is the top-level timezone, and SourceZone is template.Source.AmbiguousZone.
	Zone, SourceZone string
	// Locate names the row at a file position, as file:line.
	Locate func(position int64) string
	// First is the key of the first row of a source that is keyed by position.
	First int64
	// ExtraWidth is the number of columns after the fields, which Key carries along and expressions cannot read.
	ExtraWidth int
}

func (k Keying) bindKey(fields []column.Field) (bind.SourceKey, error) {
	return bind.NewSourceKey(k.Key, k.DeleteWhen, fields, k.SourceZone, Env{Vars: k.Vars, Zone: k.Zone})
}

// KeySchema describes a source with those fields once it is keyed.
func KeySchema(k Keying, fields []column.Field) (column.Schema, error) {
	key, err := k.bindKey(fields)
	return key.Schema, err
}

// KeyVars returns the sorted names of the vars that k's expressions read.
func KeyVars(k Keying, fields []column.Field) ([]string, error) {
	key, err := k.bindKey(fields)
	return key.Vars, err
}

// Key gives use a source's rows keyed, in key order and in chunks. It may call use again; see exec.SourceKey.Apply.
func Key(job *parallel.Job, k Keying, fields []column.Field, rows column.BatchStream, use func(column.Schema, column.BatchStream) error) error {
	key, err := CompileKey(k, fields)
	if err != nil {
		return err
	}
	return key.operator.Apply(job, rows, func(keyed column.BatchStream) error { return use(key.Schema, keyed) })
}

// A CompiledKey evaluates a source's expressions on rows that have their file positions as keys.
type CompiledKey struct {
	bind.SourceKey

	operator exec.SourceKey
}

// CompileKey binds the expressions of k over fields.
func CompileKey(k Keying, fields []column.Field) (CompiledKey, error) {
	key, err := k.bindKey(fields)
	return CompiledKey{key, exec.SourceKey{
		Owner: fmt.Sprintf("source %q", k.Source), Key: key.Exprs, Width: len(fields) + k.ExtraWidth, OnDuplicate: k.OnDuplicate, Locate: k.Locate, First: k.First,
	}}, err
}

// EvaluateKey returns the parts of each row's key.
func (k CompiledKey) EvaluateKey(job *parallel.Job, rows *column.Batch) ([]*column.Vector, error) {
	return k.operator.Evaluate(job, k.Exprs, rows)
}

// EvaluateDeleteWhen returns the value of delete_when, which must be given, for each row.
func (k CompiledKey) EvaluateDeleteWhen(job *parallel.Job, rows *column.Batch) (*column.Vector, error) {
	values, err := k.operator.Evaluate(job, []*logical.Expr{k.DeleteWhen}, rows)
	if err != nil {
		return nil, err
	}
	return values[0].Widen(column.Bool.Type())
}
