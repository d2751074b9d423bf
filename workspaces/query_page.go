package workspaces

import (
	"context"
	"errors"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
)

// The limits of QueryPage. docs/limits.md lists them.
const (
	queryPageTimeout   = 30 * time.Second
	queryPageMemory    = 512 << 20
	queryPageCostLimit = 1 << 20
)

var errQueryTimeout = errors.New("the query ran for more than 30 seconds; simplify it, or run it with edk query")

// PageOptions select one page of a query's result. CellBytes and PageBytes are as in Rows.Page.
type PageOptions struct {
	At                   string
	Offset, Limit        int
	CellBytes, PageBytes int
}

// QueryPage runs a query for a client that is not trusted with the machine: it reads only
// streams, in bounded time and memory. The page's Total counts the rows of the whole result.
func (w *Workspace) QueryPage(ctx context.Context, sql string, o PageOptions) (page *Page, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryPageTimeout, errQueryTimeout)
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	job := w.root.job(ctx)
	job.SetMemory(min(job.Memory, queryPageMemory))
	q, err := prepareQuery(job, w, sql, QueryOptions{At: o.At, StreamsOnly: true, costLimit: queryPageCostLimit})
	if err != nil {
		return nil, err
	}
	rows := q.newRows()
	defer rows.Close()
	var batches []*Batch
	rows.Total = 0
	err = parallel.Each(job, rows.matches, func(b *Batch) (err error) {
		from, to := max(o.Offset-rows.Total, 0), min(o.Offset+o.Limit-rows.Total, b.Len)
		if rows.Total += b.Len; from < to {
			b, err = b.Slice(from, to).LoadOn(job) // a batch is valid only while the plan runs
			batches = append(batches, b)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	rows.page = column.NewStream(batches...)
	return rows.Page(o.CellBytes, o.PageBytes)
}
