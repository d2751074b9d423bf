package exec

import (
	"fmt"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// An operator computes a node's rows from its inputs' rows, all in key order.
type operator func(c *Context, inputs []column.BatchStream) column.BatchStream

// newMapOperator returns an operator that makes each batch from one input batch.
func newMapOperator(f func(*Context, *column.Batch) (*column.Batch, error)) operator {
	return func(c *Context, inputs []column.BatchStream) column.BatchStream {
		return mapBatches(inputs[0], func(b *column.Batch) (*column.Batch, error) { return f(c, b) })
	}
}

// planOperator chooses n's physical operator.
func planOperator(n *logical.Node) (name string, run operator, err error) {
	switch op := n.Op.(type) {
	case *logical.Scan:
		return "TableScan", newScan(n, op), nil
	case *logical.Range:
		return "Range", newRange(op), nil
	case *logical.Recursive:
		return "Recursive", newRecursive(n, op), nil
	case *logical.WorkingTable:
		return "PassThrough", newWorkingTable(op), nil
	case *logical.Shared:
		return "Spool", newShared(n), nil
	case *logical.Filter:
		return "Filter", newFilter(op), nil
	case *logical.Project:
		return "Project", newProject(n, op), nil
	case *logical.Assign:
		return "Project", newAssign(op), nil
	case *logical.Transform:
		return "Project", newTransform(n, op), nil
	case *logical.Unpack:
		return "Project", newUnpack(n), nil
	case *logical.Merge:
		return "PassThrough", func(_ *Context, inputs []column.BatchStream) column.BatchStream { return inputs[0] }, nil
	case *logical.Check:
		return "Check", newCheck(n, op), nil
	case *logical.Unnest:
		return "Unnest", newUnnest(n, op), nil
	case *logical.Unpivot:
		return "Unpivot", newUnpivot(n, op), nil
	case *logical.Union:
		return "Union", newUnion(n, op), nil
	case *logical.Sort:
		name, run = planSort(n, op)
		return name, run, nil
	case *logical.Limit:
		return "Limit", newLimit(op), nil
	case *logical.Distinct:
		return "HashDistinct", newDistinct(n, op), nil
	case *logical.Rekey:
		return "ExternalSort", newRekey(n, op), nil
	case *logical.Aggregate:
		aggregate, err := newHashAggregate(n, op)
		return "HashAggregate", aggregate.run, err
	case *logical.Expand:
		return "Expand", newExpand(n, op), nil
	case *logical.Hierarchy:
		return "Hierarchy", newHierarchy(n, op), nil
	case *logical.Exec:
		return "Exec", newExec(n, op), nil
	case *logical.Window:
		return planWindow(n, op)
	case *logical.Join:
		return "HashJoin", newHashJoin(n, op), nil
	case *logical.AsOfJoin:
		return "AsOfJoin", newAsOfJoin(n, op), nil
	case *logical.Snapshot:
		return "MergeHistory", newSnapshot(n, op), nil
	case *logical.Repartition:
		name, run = planRepartition(n, op)
		return name, run, nil
	case *logical.Partitioned:
		return "Partitioned", partitioned{op, n}.run, nil
	case *logical.PartitionInput:
		return "PassThrough", func(c *Context, _ []column.BatchStream) column.BatchStream { return c.partition[op.Side] }, nil
	case *logical.Broadcast:
		return "Broadcast", newBroadcast(n), nil
	}
	return "", nil, fmt.Errorf("no operator implements %s", n.OpName())
}
