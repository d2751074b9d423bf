package pipeline

import "edk/pipeline/optimize"

// WithRules returns p with only the given optimizer rules.
func (p *Plan) WithRules(rules ...optimize.Rule) *Plan {
	return &Plan{logical: p.logical, rules: rules}
}

// NewPlanFrom returns a plan that runs plan as it is.
func NewPlanFrom(plan *Explanation) *Plan { return &Plan{logical: plan} }
