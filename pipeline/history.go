package pipeline

import (
	"edk/internal/column"
	"edk/pipeline/bind"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

// HistoryStream is the name in Tables of the stored history of a plan with a snapshot stage.
const HistoryStream = logical.HistoryStream

// The types that a snapshot stage is compiled and run with.
type (
	History      = bind.History
	HistoryTable = exec.HistoryTable
)

// HistorySchemas describes the history that a plan reads and the one that it makes.
type HistorySchemas struct {
	Input, Output column.Schema
	// IsResult says that the snapshot is the last stage. Otherwise the history is given as a HistoryTable, which stores it.
	IsResult bool
}

// HistorySchemas returns nil if the plan has no snapshot stage.
func (p *Plan) HistorySchemas() *HistorySchemas {
	n := p.logical.FindSnapshot()
	if n == nil {
		return nil
	}
	return &HistorySchemas{n.Inputs[1].Schema, n.Schema, n == p.logical.Root}
}

// UsesNow reports whether the result depends on Env.Now.
func (p *Plan) UsesNow() bool { return p.logical.UsesNow }
