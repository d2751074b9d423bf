package server

import (
	"math"

	"edk/workspaces"
)

const (
	defaultPage = 100
	largestPage = 1000
	longestCell = 2000
	pageBytes   = 8 << 20
)

// parsePage reads the parameters that choose a page.
func (r *request) parsePage() (offset, limit int, err error) {
	if offset, err = r.parseInt("offset", 0, math.MaxInt/2); err != nil {
		return 0, 0, err
	}
	limit, err = r.parseInt("limit", defaultPage, largestPage)
	return offset, limit, err
}

func getRows(r *request) (*workspaces.Page, error) {
	q, err := r.parseQuery()
	if err != nil {
		return nil, err
	}
	offset, limit, err := r.parsePage()
	if err != nil {
		return nil, err
	}
	q.Offset, q.Limit = offset, &limit
	if q.Where != "" {
		done, err := r.acquireScanSlot()
		if err != nil {
			return nil, err
		}
		defer done()
	}
	rows, err := r.workspace.Get(r, r.params.Get("stream"), q)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return rows.Page(longestCell, pageBytes)
}

func runQuery(r *request) (*workspaces.Page, error) {
	offset, limit, err := r.parsePage()
	if err != nil {
		return nil, err
	}
	done, err := r.acquireScanSlot()
	if err != nil {
		return nil, err
	}
	defer done()
	o := workspaces.PageOptions{At: r.params.Get("at"), Offset: offset, Limit: limit, CellBytes: longestCell, PageBytes: pageBytes}
	return r.workspace.QueryPage(r, r.params.Get("sql"), o)
}
