package build

// Outcomes maps the qualified names of the streams and sinks that have run to their errors, which are nil for a success.
type Outcomes map[string]error

// ListOutcomes returns the failed streams of a deploy and, if it isCommitted, the others that it brought up to date.
func (b *Build) ListOutcomes(isCommitted bool) Outcomes {
	outcomes := Outcomes{}
	for _, s := range b.Nodes() {
		if s.Err != nil || isCommitted && !s.isUnselected {
			outcomes[s.Qualified()] = s.Err
		}
	}
	return outcomes
}
