package optimize

import (
	"math"
	"slices"
)

// The costs of handling one row, relative to probing a hash table with it.
const (
	buildCost  = 4
	outputCost = 1
	sortCost   = 12
)

// maxExhaustiveRelations bounds the search over all splits of all subsets, which takes 3^n steps.
const maxExhaustiveRelations = 10

// A joinSearch finds a cheap order for a graph's relations.
type joinSearch struct {
	*joinGraph

	// A set's row count is the product of its relations' and of the factors whose relations it has.
	factors []rowFactor
	// classDomains has, for each class, the number of values of each relation that has a member.
	classDomains [][]rowFactor
	classOwners  []relationSet
}

type rowFactor struct {
	relations relationSet
	value     float64
}

func newJoinSearch(g *joinGraph) *joinSearch {
	s := &joinSearch{joinGraph: g}
	for i, r := range g.relations {
		rows := r.fanOut
		if r.join == nil {
			rows = g.estimateRows(r.node)
		}
		s.factors = append(s.factors, rowFactor{1 << i, rows})
	}
	for _, p := range g.predicates {
		s.factors = append(s.factors, rowFactor{p.requires, s.estimateSelectivity(p)})
	}
	for _, class := range g.classes {
		s.addClass(class)
	}
	for i := range g.relations {
		s.correctCompositeKeys(i)
	}
	return s
}

// estimateColumnsDomain returns the domain of the columns that belong to the same relation as the first.
func (s *joinSearch) estimateColumnsDomain(ids ...int) domain {
	var fields []int
	for _, id := range s.listMembers(ids, s.getOwner(ids[0])) {
		if field := s.columns[id].field; field >= 0 {
			fields = append(fields, field)
		}
	}
	return s.estimateFieldsDomain(s.relations[s.columns[ids[0]].relation].node, fields)
}

func (s *joinSearch) estimateSelectivity(p predicate) float64 {
	equality, ok := p.Tree.AsEquality()
	if !ok || equality.Operands[0].Fields() == nil || equality.Operands[1].Fields() == nil {
		return defaultSelectivity
	}
	return 1 / unifyDomains(s.estimateColumnsDomain(equality.Operands[0].Fields()...), s.estimateColumnsDomain(equality.Operands[1].Fields()...))
}

func (s *joinSearch) addClass(class []int) {
	domains := make([]domain, len(class))
	for i, id := range class {
		domains[i] = s.estimateColumnsDomain(id)
	}
	var members []rowFactor
	var owners relationSet
	for i, id := range class {
		if !owners.contains(s.getOwner(id)) {
			members, owners = append(members, rowFactor{s.getOwner(id), min(domains[i].valueCount, unifyDomains(domains...))}), owners|s.getOwner(id)
		}
	}
	s.classDomains, s.classOwners = append(s.classDomains, members), append(s.classOwners, owners)
}

// correctCompositeKeys allows for the correlation between several classes that join relation i to an earlier one.
func (s *joinSearch) correctCompositeKeys(i int) {
	for j := range i {
		pair, independent := relationSet(1<<i|1<<j), 1.0
		var own, other []int
		for index, class := range s.classes {
			if s.classOwners[index].contains(pair) {
				own, other = append(own, s.listMembers(class, 1<<i)[0]), append(other, s.listMembers(class, 1<<j)[0])
				independent *= s.estimateClassDivisor(index, pair)
			}
		}
		if len(own) > 1 {
			s.factors = append(s.factors, rowFactor{pair, max(independent/unifyDomains(s.estimateColumnsDomain(own...), s.estimateColumnsDomain(other...)), 1)})
			return
		}
	}
}

// estimateClassDivisor returns the factor by which a class's equalities reduce the product of set.
func (s *joinSearch) estimateClassDivisor(class int, set relationSet) float64 {
	product, least := 1.0, math.Inf(1)
	for _, member := range s.classDomains[class] {
		if set.contains(member.relations) {
			product, least = product*member.value, min(least, member.value)
		}
	}
	return max(product/least, 1)
}

// estimateSet returns the row count of the join of set. It sums logarithms, since the product of many row counts overflows.
func (s *joinSearch) estimateSet(set relationSet) float64 {
	logarithm := 0.0
	for _, factor := range s.factors {
		if set.contains(factor.relations) {
			logarithm += math.Log(factor.value)
		}
	}
	for class := range s.classes {
		logarithm -= math.Log(min(s.estimateClassDivisor(class, set), math.MaxFloat64))
	}
	return math.Exp(min(max(logarithm, 0), 200))
}

func (s *joinSearch) newLeaf(relation int) *joinTree {
	return &joinTree{set: 1 << relation, rows: s.estimateRows(s.relations[relation].node)}
}

// canJoin reports whether build may be the secondary input of a join with probe.
func (s *joinSearch) canJoin(probe, build *joinTree) bool {
	dependent := s.getDependentRelation(build)
	return s.getDependentRelation(probe) == nil && (dependent == nil || probe.set.contains(dependent.condition.requires))
}

// hasKeys reports whether a join of two sets has an equality to hash by.
func (s *joinSearch) hasKeys(probe, build *joinTree) bool {
	spans := func(set relationSet) bool { return set&probe.set != 0 && set&build.set != 0 }
	if dependent := s.getDependentRelation(build); dependent != nil {
		return len(dependent.join.Keys[0]) > 0 || dependent.join.Condition == nil && dependent.join.TestsExistence()
	}
	return slices.ContainsFunc(s.classOwners, spans) || slices.ContainsFunc(s.predicates, func(p predicate) bool {
		return spans(p.requires) && (probe.set | build.set).contains(p.requires) && isEquality(p.Tree)
	})
}

// newJoin returns the join of two trees, which has the given row count.
func (s *joinSearch) newJoin(probe, build *joinTree, rows float64) joinTree {
	work := probe.rows + buildCost*build.rows
	if !s.hasKeys(probe, build) {
		work += probe.rows * build.rows
	} else if s.getDependentRelation(build) != nil { // it may hash its first input instead
		work = min(work, buildCost*probe.rows+build.rows)
	}
	return joinTree{probe.set | build.set, probe, build, rows, probe.cost + build.cost + work + outputCost*rows}
}

// estimateTree returns t with its row counts and costs.
func (s *joinSearch) estimateTree(t *joinTree) *joinTree {
	if t.set.isSingle() {
		return s.newLeaf(t.set.first())
	}
	return new(s.newJoin(s.estimateTree(t.probe), s.estimateTree(t.build), s.estimateSet(t.set)))
}

func (s *joinSearch) findBestTree() *joinTree {
	if len(s.relations) > maxExhaustiveRelations {
		return s.searchGreedily()
	}
	best := make([]*joinTree, 1<<len(s.relations))
	for set := relationSet(1); int(set) < len(best); set++ {
		if set.isSingle() {
			best[set] = s.newLeaf(set.first())
			continue
		}
		rows := s.estimateSet(set)
		for part := (set - 1) & set; part > 0; part = (part - 1) & set {
			probe, build := best[set&^part], best[part]
			if probe == nil || build == nil || !s.canJoin(probe, build) || best[set] != nil && probe.cost+build.cost >= best[set].cost {
				continue
			}
			if joined := s.newJoin(probe, build, rows); best[set] == nil || joined.cost < best[set].cost {
				best[set] = new(joined)
			}
		}
	}
	return best[len(best)-1]
}

// searchGreedily repeatedly joins the two trees that have keys and give the fewest rows.
func (s *joinSearch) searchGreedily() *joinTree {
	trees := make([]*joinTree, len(s.relations))
	for i := range trees {
		trees[i] = s.newLeaf(i)
	}
	for len(trees) > 1 {
		var best joinTree
		bestRank := math.Inf(1)
		for _, probe := range trees {
			for _, build := range trees {
				if probe == build || !s.canJoin(probe, build) {
					continue
				}
				rank := probe.rows * build.rows
				if s.hasKeys(probe, build) {
					rank = s.estimateSet(probe.set | build.set)
				}
				if rank += build.rows / (build.rows + probe.rows); rank < bestRank { // the fraction prefers the smaller build side
					best, bestRank = s.newJoin(probe, build, s.estimateSet(probe.set|build.set)), rank
				}
			}
		}
		trees = append(slices.DeleteFunc(trees, func(t *joinTree) bool { return best.set.contains(t.set) }), &best)
	}
	return trees[0]
}
