package logical

import (
	"time"

	"edk/internal/column"
)

// HistoryStream is the name under which a plan scans the stored output of its Snapshot. No stream's name has an @.
const HistoryStream = "@history"

// Snapshot merges its first input, the current rows, into its second, the stored type-2 history.
// A plan has at most one. Its key is the input's and then a revision number. Its fields are the input's, then
// those that only the history has, then valid_from and valid_to. Merging the same rows again changes nothing.
type Snapshot struct {
	Current SnapshotInput `json:"current"`
	Stored  SnapshotInput `json:"stored"`
	// Tracked lists the fields in which a change opens a revision.
	Tracked []int `json:"tracked"`
	// UpdatedAt is the time of a change to a current row. Where it is null, and for a deletion, the time is Now.
	UpdatedAt *Expr     `json:"updatedAt"`
	Now       time.Time `json:"now"`
}

// A SnapshotInput converts one input's rows to the leading key parts and fields of a Snapshot's output.
type SnapshotInput struct {
	Key    []*Expr `json:"key"`
	Fields []*Expr `json:"fields"`
}

func (op *Snapshot) describe(n *Node) string {
	var tracked []string
	for _, field := range op.Tracked {
		tracked = append(tracked, formatField(n.Schema.Fields[field]))
	}
	return "Snapshot track " + formatList(tracked) + formatIf(op.UpdatedAt.Source.Text != "", " updated at "+op.UpdatedAt.String())
}

// canFail is true so that the node sees every row: a missing one would be recorded as deleted.
func (*Snapshot) canFail(*Node) bool { return true }

func (op *Snapshot) dependency(*Node) Dependency {
	return Dependency{Scope: ScopeGroup, Groups: [][]*Expr{op.Current.Key, op.Stored.Key[:len(op.Current.Key)]}}
}

// inputFields is every field, since the history is stored whatever later nodes read.
func (*Snapshot) inputFields(n *Node, input int, _ column.Bitmap) []int {
	return listFields(n.Inputs[input])
}

// FindSnapshot returns the plan's Snapshot node, or nil.
func (p *Plan) FindSnapshot() *Node { return p.Root.Find(isSnapshot) }

func isSnapshot(n *Node) bool {
	_, ok := n.Op.(*Snapshot)
	return ok
}

// ScanHistory returns the tree with a scan of HistoryStream in place of its Snapshot, for use once that has been stored.
func (n *Node) ScanHistory() *Node {
	return n.Rewrite(func(n *Node) *Node {
		if isSnapshot(n) {
			return &Node{Op: &Scan{Stream: HistoryStream}, Schema: n.Schema}
		}
		return n
	})
}
