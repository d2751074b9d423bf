package optimize

import (
	"slices"

	"edk/pipeline/logical"
)

// maxTopNPerGroup bounds the values that a window keeps for each partition while it drops rows.
const maxTopNPerGroup = 128

// limitWindow tells a window that computes a rank how many rows of each partition the filter above it keeps.
func limitWindow(n *logical.Node) *logical.Node {
	found := logical.FindRankLimit(n, false)
	if found == nil || found.Limit == 0 || found.Limit > maxTopNPerGroup || len(found.Window.Order.By) == 0 ||
		slices.ContainsFunc(found.Window.SortOrder().By, (*logical.Expr).CanFail) {
		return n
	}
	n = editOp(found.Chain[len(found.Chain)-1], found.Window, func(window *logical.Window) { window.TopN = int(found.Limit) })
	for _, parent := range slices.Backward(found.Chain[:len(found.Chain)-1]) {
		n = parent.WithInput(0, n)
	}
	return n
}
