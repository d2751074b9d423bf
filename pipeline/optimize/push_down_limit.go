package optimize

import "edk/pipeline/logical"

// pushDownLimit stops a limit's input early if no unread row could fail, and
// lets a scan skip the offset without decoding it.
func pushDownLimit(n *logical.Node) *logical.Node {
	limit, ok := n.Op.(*logical.Limit)
	if !ok || limit.PartitionParts > 0 {
		return n
	}
	input, offset := n.Inputs[0], limit.Offset
	if scan, ok := input.Op.(*logical.Scan); ok && scan.KeyPrefix == nil {
		input = editOp(input, scan, func(scan *logical.Scan) { scan.Offset += limit.Offset })
		offset = 0
	}
	return editOp(n.WithInput(0, input), limit, func(limit *logical.Limit) {
		limit.Offset, limit.StopEarly = offset, limit.StopEarly || !input.TreeCanFail()
	})
}
