package pipeline

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

// The types that exec stages run with.
type (
	Program      = logical.Exec
	Programs     = exec.Programs
	StartProcess = exec.StartProcess
	ResultCache  = exec.ResultCache
)

// WithPrograms returns a copy of job under which exec stages can run. Under any other job they fail.
func WithPrograms(job *parallel.Job, programs *Programs) *parallel.Job {
	return exec.WithPrograms(job, programs)
}

// ListCacheSchemas returns the schema of the ResultCache of each program that can have one, and whether all can.
// Update is valid only if every program has stored results.
func (p *Plan) ListCacheSchemas() (schemas map[*Program]column.Schema, isComplete bool) {
	nodes, isComplete := p.logical.Root.ListCacheablePrograms()
	schemas = map[*Program]column.Schema{}
	for _, n := range nodes {
		op := n.Op.(*logical.Exec)
		schemas[op] = op.CacheSchema(n)
	}
	return schemas, isComplete
}
