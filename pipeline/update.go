package pipeline

import (
	"maps"
	"math/bits"
	"slices"

	"edk/internal/parallel"
	"edk/pipeline/incremental"
	"edk/pipeline/optimize"
)

// An updatePlan is the plan for updates while each input's row count keeps its order of magnitude.
type updatePlan struct {
	*incremental.Plan

	magnitudes map[string]int
}

// Update computes how the result changes. It fails with a *RebuildError if Run should be used instead.
func (p *Plan) Update(job *parallel.Job, previous Previous, inputs map[string]Input) (*Update, error) {
	// Rounded row counts keep the join order, and so the stored indexes, from changing with every write.
	magnitudes := map[string]int{}
	for name, input := range inputs {
		magnitudes[name] = 1 << (bits.Len(uint(input.New.Len())) / 2 * 2)
	}
	cached := p.update.Load()
	if cached == nil || !maps.Equal(cached.magnitudes, magnitudes) {
		rules := slices.DeleteFunc(slices.Clone(p.rules), func(rule optimize.Rule) bool { return !rule.ForUpdates })
		plan, err := incremental.NewPlan(optimize.Apply(p.logical, rules, optimize.Statistics{RowCounts: magnitudes}))
		if err != nil {
			return nil, err
		}
		cached = &updatePlan{plan, magnitudes}
		p.update.Store(cached)
	}
	return cached.Propagate(job, previous, inputs)
}
