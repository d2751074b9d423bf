package profile

import (
	"cmp"
	"math"
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/workspaces/internal/catalog"
)

const (
	histogramBins = 24
	topValues     = 6
	// maxDistinct bounds the memory that counting by value takes.
	maxDistinct      = 10_000
	maxDistinctBytes = 8 << 20
)

// A Summary describes every value of one field. Nothing in it is sampled.
type Summary struct {
	catalog.FieldInfo
	Nulls int `json:"nulls"`
	// Min, Max and Mean are formatted as in a CSV cell, and nil where there is none.
	Min  *string `json:"min"`
	Max  *string `json:"max"`
	Mean *string `json:"mean"`
	// Distinct counts the distinct strings, bytes or bools. It is nil for other types, and past 10,000.
	Distinct *int `json:"distinct"`
	// Shape says what Bins counts by: "range" of value, "value" (the most frequent
	// only), or "length" for lists, maps and strings with too many distinct values.
	Shape string `json:"shape"`
	Bins  []Bin  `json:"bins"`
}

// A Bin counts the values from From up to but not including To, or with no To those equal to From.
type Bin struct {
	From  string `json:"from"`
	To    string `json:"to,omitempty"`
	Count int    `json:"count"`
}

// Summarize describes each field of the rows, and counts them. It reads them twice, in bounded memory.
func (r Input) Summarize() (summaries []Summary, rows int, err error) {
	profilers := make([]*fieldProfiler, len(r.Schema.Fields))
	for i, f := range r.Schema.Fields {
		profilers[i] = newFieldProfiler(f)
	}
	pass := func(isRequired func(*fieldProfiler) bool, add func(*fieldProfiler, *column.Vector)) error {
		rows = 0
		for b, err := range parallel.RunOrdered(r.Job, r.Rows) {
			if err != nil {
				return err
			}
			rows += b.Len
			err = parallel.For(r.Job, len(profilers), func(i int) error {
				if !isRequired(profilers[i]) {
					return nil
				}
				v, err := b.Fields[i].Vector()
				if err == nil {
					add(profilers[i], v)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := pass(func(*fieldProfiler) bool { return true }, (*fieldProfiler).addValues); err != nil {
		return nil, 0, err
	}
	for _, s := range profilers {
		s.chooseBins()
	}
	if err := pass(func(s *fieldProfiler) bool { return s.counts != nil }, (*fieldProfiler).countBins); err != nil {
		return nil, 0, err
	}
	summaries = make([]Summary, len(profilers))
	for i, s := range profilers {
		summaries[i] = s.summarize()
	}
	return summaries, rows, nil
}

// A fieldProfiler accumulates one field's Summary.
type fieldProfiler struct {
	field          column.Field
	nulls          int
	min, max, mean aggregate.Accumulator // nil where the type has none
	values         *valueCounter         // nil unless the field is counted by value
	extent         extent
	width          float64 // of a bin
	counts         []int
	coordinates    []float64
	group          []int32 // all 0
}

func newFieldProfiler(f column.Field) *fieldProfiler {
	s := &fieldProfiler{field: f, extent: newEmptyExtent()}
	if !f.Type.Kind.Nested() {
		s.min, _ = newAccumulator("min", f.Type)
		s.max, _ = newAccumulator("max", f.Type)
		s.mean, _ = newAccumulator("mean", f.Type)
	}
	if k := f.Type.Kind; k == column.String || k == column.Bytes || k == column.Bool {
		s.values = newValueCounter(f.Type)
	}
	return s
}

func newAccumulator(function string, t column.Type) (aggregate.Accumulator, error) {
	f, err := aggregate.Bind(function, []aggregate.Arg{{Type: t}})
	if err != nil {
		return nil, err
	}
	return f.New(), nil
}

func (s *fieldProfiler) addValues(v *column.Vector) {
	s.nulls += v.Nulls.Count()
	if len(s.group) < v.Len {
		s.group = make([]int32, v.Len)
	}
	for _, a := range []aggregate.Accumulator{s.min, s.max, s.mean} {
		if a != nil {
			a.Add(s.group[:v.Len], 1, []*column.Vector{v})
		}
	}
	if s.values != nil {
		if s.values.add(v); s.values.isFull() {
			s.values = nil
		}
	}
	s.coordinates = toCoordinates(s.coordinates, v)
	s.extent.add(s.coordinates)
}

// chooseBins sets the histogram's bin width and origin to round numbers.
func (s *fieldProfiler) chooseBins() {
	e := &s.extent
	if s.values != nil || e.low > e.high {
		return
	}
	s.width = roundBinWidth(e.high/histogramBins-e.low/histogramBins, s.field.Type.Kind)
	if start := math.Floor(e.low/s.width) * s.width; isFinite(start) && start <= e.low {
		e.low = start
	}
	s.counts = make([]int, s.findBin(e.high)+1)
}

// findBin returns the index of the bin of coordinate. The epsilon keeps 0.3 from falling below the edge at 3 × 0.1.
func (s *fieldProfiler) findBin(coordinate float64) int {
	return int(min(max(coordinate/s.width-s.extent.low/s.width+1e-9, 0), 2*histogramBins))
}

func (s *fieldProfiler) countBins(v *column.Vector) {
	s.coordinates = toCoordinates(s.coordinates, v)
	for _, coordinate := range s.coordinates {
		if isFinite(coordinate) {
			s.counts[s.findBin(coordinate)]++
		}
	}
}

func (s *fieldProfiler) summarize() Summary {
	t := s.field.Type
	sum := Summary{
		FieldInfo: catalog.FieldInfo{Name: s.field.Name, Type: t.String()}, Nulls: s.nulls,
		Min: formatResult(s.min), Max: formatResult(s.max), Mean: formatResult(s.mean), Shape: "length", Bins: []Bin{},
	}
	if s.values != nil {
		groups := s.values.sortByFrequency()
		groups = slices.DeleteFunc(groups, s.values.values.IsNull)
		sum.Shape, sum.Distinct = "value", new(len(groups))
		for _, g := range groups[:min(len(groups), topValues)] {
			sum.Bins = append(sum.Bins, Bin{From: formatLabel(s.values.values, g), Count: s.values.counts[g]})
		}
		return sum
	}
	if isContinuous(t.Kind) {
		sum.Shape = "range"
	}
	for i, n := range s.counts {
		edge := func(i int) string { return formatCoordinate(s.extent.low+float64(i)*s.width, t.Kind) }
		bin := Bin{From: edge(i), To: edge(i + 1), Count: n}
		if s.width == minBinWidth(t.Kind) {
			bin.To = ""
		}
		sum.Bins = append(sum.Bins, bin)
	}
	return sum
}

// formatResult formats the result of a's only group. It returns nil if that is null or overflows.
func formatResult(a aggregate.Accumulator) *string {
	if a == nil {
		return nil
	}
	v, err := a.Result(1)
	if err != nil || v.IsNull(0) {
		return nil
	}
	return new(formatLabel(v, 0))
}

// formatLabel formats row i of v as in a CSV cell, truncated for a label.
func formatLabel(v *column.Vector, i int) string {
	s, _ := text.Clip(text.Append(nil, v, i), 200)
	return s
}

// A valueCounter counts rows by value.
type valueCounter struct {
	index  *column.GroupTable
	values *column.Vector
	counts []int
}

func newValueCounter(t column.Type) *valueCounter {
	return &valueCounter{index: column.NewGroupTable(), values: column.New(t, 0)}
}

// add counts the rows of v and returns the group id of each.
func (t *valueCounter) add(v *column.Vector) []int32 {
	groups, fresh := t.index.Add([]*column.Vector{v}, v.Len)
	for _, row := range fresh {
		t.values.AppendFrom(v, int(row))
		t.counts = append(t.counts, 0)
	}
	for _, g := range groups {
		t.counts[g]++
	}
	return groups
}

func (t *valueCounter) isFull() bool {
	return t.values.Len > maxDistinct || t.values.Size() > maxDistinctBytes
}

// sortByFrequency returns the group ids by descending count, then by value.
func (t *valueCounter) sortByFrequency() []int {
	groups := make([]int, len(t.counts))
	for g := range groups {
		groups[g] = g
	}
	slices.SortFunc(groups, func(a, b int) int {
		return cmp.Or(t.counts[b]-t.counts[a], column.Compare(t.values, a, t.values, b))
	})
	return groups
}
