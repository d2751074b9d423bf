package exec

import (
	"sync"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// newShared returns the operator that spools a subplan's rows when they are first read, and
// replays them to each consumer. Their memory stays reserved until the context is closed.
func newShared(n *logical.Node) operator {
	isCorrelated := n.IsCorrelated()
	var once sync.Once
	var spooled column.BatchStream
	var err error
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		if inputs != nil { // from ExecuteOn
			return inputs[0]
		}
		return column.NewDeferredStream(func() (column.BatchStream, error) {
			if isCorrelated || n.IsRescannable() {
				return c.Execute(n.Inputs[0]), nil
			}
			once.Do(func() {
				spooled, err = c.spill.Spool(c.job, pruneFields(c.Execute(n.Inputs[0]), n), c.reserveUntilClose())
			})
			return spooled, err
		})
	}
}
