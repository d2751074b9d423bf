package pipeline_test

import (
	"cmp"
	"slices"
)

// A reference computes a stage's rows in the most obvious way, in any order.
// It panics with refusal where the stage must fail.
type reference func(a, b []row) []row

type expectedFailure struct{}

func (ref reference) computeRows(a, b []row) (rows []row, ok bool) {
	defer func() {
		if r := recover(); r != nil && r != (expectedFailure{}) {
			panic(r)
		}
	}()
	rows = slices.SortedStableFunc(slices.Values(ref(a, b)), compareKeys)
	for i := 1; i < len(rows); i++ {
		if compareKeys(rows[i-1], rows[i]) == 0 {
			return nil, false
		}
	}
	return rows, true
}

func filterRows(rows []row, keep func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !keep(r) })
}

func areNotNull(values ...int) bool { return !slices.Contains(values, null) }

func haveSameGroup(l, r row) bool {
	return areNotNull(l.fields[group]) && l.fields[group] == r.fields[group]
}

func selectGroup(rows []row, g int) []row {
	return filterRows(rows, func(r row) bool { return r.fields[group] == g })
}

func listGroups(rows []row) (groups []int) {
	for _, r := range rows {
		groups = append(groups, r.fields[group])
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func listValues(rows []row) (values []int) {
	for _, r := range rows {
		if areNotNull(r.fields[value]) {
			values = append(values, r.fields[value])
		}
	}
	return values
}

func sumValues(rows []row) (total int) {
	for _, n := range listValues(rows) {
		total += n
	}
	return total
}

func findMaxValue(rows []row) int { return slices.Max(append(listValues(rows), null)) }

func sortByTime(rows []row, sign int) []row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b row) int { return sign * cmp.Compare(a.fields[time], b.fields[time]) })
}

var nullRow = row{[]int{null}, []int{null, null, null}}

// newNestedLoopJoin is every join that gives fields: a's, then b's but for g.
func newNestedLoopJoin(kind string, many bool, match func(l, r row) bool) reference {
	return func(a, b []row) (out []row) {
		emit := func(l, r row) {
			fields := slices.Concat(l.fields, r.fields[1:])
			if l.key[0] == null || kind == "right" {
				fields[group] = r.fields[group]
			}
			key := map[string][]int{"inner": l.key, "left": l.key, "right": r.key, "outer": {fields[group]}}[kind]
			if many {
				key = slices.Concat(l.key, r.key)
			}
			out = append(out, row{key, fields})
		}
		for _, l := range a {
			matches := filterRows(b, func(r row) bool { return match(l, r) })
			for _, r := range matches {
				emit(l, r)
			}
			if len(matches) == 0 && (kind == "left" || kind == "outer") {
				emit(l, nullRow)
			}
		}
		for _, r := range b {
			if (kind == "right" || kind == "outer") && !slices.ContainsFunc(a, func(l row) bool { return match(l, r) }) {
				emit(nullRow, r)
			}
		}
		return out
	}
}

func newSemiJoin(expected bool, match func(l, r row) bool) reference {
	return func(a, b []row) []row {
		return filterRows(a, func(l row) bool { return slices.ContainsFunc(b, func(r row) bool { return match(l, r) }) == expected })
	}
}

func newAsOfJoin(direction string, strict bool, tolerance int, match func(l, r row) bool) reference {
	return func(a, b []row) (out []row) {
		for _, l := range a {
			t, before, after := l.fields[time], nullRow, nullRow
			for _, r := range sortByTime(b, 1) {
				switch u := r.fields[time]; {
				case !match(l, r) || !areNotNull(t, u) || strict && t == u || max(t-u, u-t) > tolerance:
				default:
					if u <= t && direction != "forward" {
						before = r
					}
					if u >= t && direction != "backward" && after.key[0] == null {
						after = r
					}
				}
			}
			if before.key[0] == null || after.key[0] != null && after.fields[time]-t < t-before.fields[time] {
				before = after
			}
			out = append(out, row{l.key, slices.Concat(l.fields, before.fields[1:])})
		}
		return out
	}
}

// applyPerPartition runs inner on each partition, and puts g before the key.
func applyPerPartition(unpaired string, inner reference) reference {
	return func(a, b []row) (out []row) {
		groups := listGroups(slices.Concat(a, b))
		if unpaired == "" {
			groups = listGroups(a)
		}
		for _, g := range groups {
			this, other := selectGroup(a, g), selectGroup(b, g)
			switch alone := len(this) == 0 || len(other) == 0; {
			case unpaired == "":
				other = b
			case alone && unpaired == "drop":
				continue
			case alone && unpaired == "error":
				panic(expectedFailure{})
			}
			for _, r := range inner(this, other) {
				if r.key == nil {
					r.fields = slices.Concat([]int{g}, r.fields)
				}
				out = append(out, row{slices.Concat([]int{g}, r.key), r.fields})
			}
		}
		return out
	}
}

func applyPerGroup(fields func(rows []row) []int) reference {
	return func(a, _ []row) (out []row) {
		for _, g := range listGroups(a) {
			out = append(out, row{[]int{g}, slices.Concat([]int{g}, fields(selectGroup(a, g)))})
		}
		return out
	}
}

func applyPerRow(f func(row) []row) reference {
	return func(a, _ []row) (out []row) {
		for _, r := range a {
			out = append(out, f(r)...)
		}
		return out
	}
}

// computeWindow adds, in time order, the row's number, the sum so far, the value before and the greatest of all.
func computeWindow(rows []row) (out []row) {
	rows = sortByTime(rows, -1)
	for i, r := range rows {
		before := null
		if i > 0 {
			before = rows[i-1].fields[value]
		}
		out = append(out, row{r.key, slices.Concat(r.fields, []int{i + 1, sumValues(rows[:i+1]), before, findMaxValue(rows)})})
	}
	return out
}

func newTopN(n int) reference {
	return func(a, _ []row) (out []row) {
		for i, r := range sortByTime(a, -1)[:min(n, len(a))] {
			out = append(out, row{[]int{i}, r.fields})
		}
		return out
	}
}

func concatenateRows(a, b []row) (out []row) {
	for _, r := range a {
		out = append(out, row{[]int{0, r.key[0]}, slices.Concat(r.fields, []int{null, null, 'a'})})
	}
	for _, r := range b {
		out = append(out, row{[]int{1, r.key[0]}, []int{r.fields[group], null, null, r.fields[time], r.fields[value], 'b'}})
	}
	return out
}
