package logical

import "fmt"

// A RuntimeFilter is the set of values of one key in the input that a join buffers. Nodes in
// the join's other input drop the rows that lack one of them, since those could not match.
type RuntimeFilter struct {
	ID  int `json:"id"`
	Key int `json:"key"` // an index of the join's keys
	// MaxValues is the number of distinct values above which the set would drop too few rows to be worth testing.
	MaxValues int `json:"maxValues"`
}

// A RuntimeFilterUse tests a field against a RuntimeFilter of a join above. If that join has built none, every row passes.
type RuntimeFilterUse struct {
	ID    int   `json:"id"`
	Field *Expr `json:"field"`
}

func (f RuntimeFilter) String() string      { return fmt.Sprintf("#%d", f.ID) }
func (use RuntimeFilterUse) String() string { return fmt.Sprintf("%s in #%d", use.Field, use.ID) }

func formatRuntimeFilters[T any](filters []T) string {
	return formatIf(len(filters) > 0, " runtime filters "+formatList(filters))
}
