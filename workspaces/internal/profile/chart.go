package profile

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"edk/internal/aggregate"
	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
)

const (
	maxLinePoints    = 1000
	maxScatterPoints = 4000
	maxBars          = 30
	lineRanges       = 400
)

// ChartOptions select the kind of chart and its fields.
type ChartOptions struct {
	Kind string // line, scatter or bar
	X, Y string // fields; a line or scatter with no X runs along the row numbers
	// Aggregate is the function of Y that a bar shows: sum, mean, min or max. With no Y, a bar counts its rows.
	Aggregate string
}

// A Chart is downsampled points, and the method that produced them.
type Chart struct {
	// Method is "all" (a point for each row), "sample" (rows chosen at random,
	// the same each time), "ranges" (the mean, minimum and maximum Y in equal
	// ranges of X) or "groups" (a bar for each X, or for the largest of them).
	Method  string  `json:"method"`
	Rows    int     `json:"rows"`
	Skipped int     `json:"skipped"` // rows whose X or Y is null or not finite, which a line or scatter cannot show
	Groups  int     `json:"groups,omitempty"`
	Points  []Point `json:"points"`
}

// A Point has times in seconds since 1970, and durations in seconds.
type Point struct {
	X    float64 `json:"x"`
	Y    float64 `json:"y"`
	Low  float64 `json:"low"` // of a range; otherwise Low and High equal Y
	High float64 `json:"high"`
	Rows int     `json:"rows"`
	// XText and YText format the values, with every digit where they are a row's or a bar's. Nil is null.
	XText *string `json:"x_text"`
	YText *string `json:"y_text"`
}

// Chart downsamples the rows to a chart, in bounded memory.
func (r Input) Chart(o ChartOptions) (*Chart, error) {
	if !slices.Contains([]string{"line", "scatter", "bar"}, o.Kind) {
		return nil, fmt.Errorf("unknown kind of chart %q; choose line, scatter or bar", o.Kind)
	}
	bar := o.Kind == "bar"
	x, err := r.resolveAxis("x", o.X, !bar, !bar)
	if err != nil {
		return nil, err
	}
	y, err := r.resolveAxis("y", o.Y, bar, true)
	if err != nil {
		return nil, err
	}
	if bar {
		return r.aggregateBars(x, y, cmp.Or(o.Aggregate, "sum"))
	}

	chart, span := &Chart{Method: "all", Points: []Point{}}, newEmptyExtent()
	err = r.scanCoordinates(x, y, func(_, _ *column.Vector, xs, _ []float64) {
		span.add(xs)
		chart.Rows += len(xs)
		for _, coordinate := range xs {
			if !isFinite(coordinate) {
				chart.Skipped++
			}
		}
	})
	switch usable := chart.Rows - chart.Skipped; {
	case err != nil:
		return nil, err
	case o.Kind == "line" && usable > maxLinePoints:
		chart.Method = "ranges"
		chart.Points, err = r.aggregateRanges(x, y, span)
	default:
		if usable > maxScatterPoints {
			chart.Method = "sample"
		}
		chart.Points, err = r.samplePoints(x, y, usable)
	}
	return chart, err
}

// An axis is a field or, with an index of -1, the row number.
type axis struct {
	column.Field
	index int
}

func (r Input) resolveAxis(name, field string, optional, scaled bool) (axis, error) {
	at := column.Lookup(r.Schema.Fields, field)
	switch {
	case field == "" && optional:
		return axis{column.Field{Type: column.Int.Type()}, -1}, nil
	case field == "":
		return axis{}, fmt.Errorf("choose a field for %s", name)
	case at < 0:
		return axis{}, diag.Errorf(diag.Pos{}, "%s has no field %q", r.Stream, field).Suggest(field, column.Names(r.Schema.Fields))
	}
	f := r.Schema.Fields[at]
	if scaled && !isContinuous(f.Type.Kind) {
		return axis{}, fmt.Errorf("%q is of type %s; for %s choose a number, time or duration", field, f.Type, name)
	}
	return axis{f, at}, nil
}

// scanVectors calls use with the x and y vectors of each batch.
func (r Input) scanVectors(x, y axis, use func(x, y *column.Vector) error) error {
	seen := 0
	for b, err := range parallel.RunOrdered(r.Job, r.Rows) {
		if err != nil {
			return err
		}
		var vs [2]*column.Vector
		for i, a := range []axis{x, y} {
			if a.index < 0 {
				vs[i] = column.Sequence(int64(seen+1), b.Len)
			} else if vs[i], err = b.Fields[a.index].Vector(); err != nil {
				return err
			}
		}
		if err := use(vs[0], vs[1]); err != nil {
			return err
		}
		seen += b.Len
	}
	return nil
}

// scanCoordinates is scanVectors with the coordinates too. A row that cannot be drawn has an x that is not finite.
func (r Input) scanCoordinates(x, y axis, use func(x, y *column.Vector, xs, ys []float64)) error {
	var xs, ys []float64
	return r.scanVectors(x, y, func(x, y *column.Vector) error {
		xs, ys = toCoordinates(xs, x), toCoordinates(ys, y)
		for i, coordinate := range ys {
			if !isFinite(coordinate) {
				xs[i] = math.NaN()
			}
		}
		use(x, y, xs, ys)
		return nil
	})
}

// samplePoints draws a uniform random sample of the usable rows, which periodic data cannot bias.
func (r Input) samplePoints(x, y axis, usable int) ([]Point, error) {
	points, sampleSize := []Point{}, min(usable, maxScatterPoints)
	random := rand.New(rand.NewPCG(1, 1))
	err := r.scanCoordinates(x, y, func(x, y *column.Vector, xs, ys []float64) {
		for i, coordinate := range xs {
			if !isFinite(coordinate) {
				continue
			}
			if random.IntN(usable) < sampleSize-len(points) {
				points = append(points, Point{coordinate, ys[i], ys[i], ys[i], 1, new(formatLabel(x, i)), new(formatLabel(y, i))})
			}
			usable--
		}
	})
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.X, b.X) })
	return points, err
}

// aggregateRanges computes the mean, minimum and maximum y in equal ranges of x, so that no outlier is lost.
func (r Input) aggregateRanges(x, y axis, span extent) ([]Point, error) {
	points, width := make([]Point, lineRanges), span.high/lineRanges-span.low/lineRanges
	err := r.scanCoordinates(x, y, func(_, _ *column.Vector, xs, ys []float64) {
		for i, coordinate := range xs {
			if !isFinite(coordinate) {
				continue
			}
			p := &points[0]
			if width > 0 {
				p = &points[int(min(coordinate/width-span.low/width, lineRanges-1))]
			}
			if p.Rows++; p.Rows == 1 {
				p.Low, p.High = ys[i], ys[i]
			}
			share := 1 / float64(p.Rows) // running means, which cannot overflow as sums could
			p.X, p.Y = p.X+(coordinate*share-p.X*share), p.Y+(ys[i]*share-p.Y*share)
			p.Low, p.High = min(p.Low, ys[i]), max(p.High, ys[i])
		}
	})
	points = slices.DeleteFunc(points, func(p Point) bool { return p.Rows == 0 })
	for i, p := range points {
		points[i].XText, points[i].YText = new(formatCoordinate(p.X, x.Type.Kind)), new(formatCoordinate(p.Y, y.Type.Kind))
	}
	return points, err
}

func (r Input) aggregateBars(x, y axis, function string) (*Chart, error) {
	if y.index < 0 {
		function = "count"
	} else if !slices.Contains([]string{"sum", "mean", "min", "max"}, function) {
		return nil, fmt.Errorf("unknown aggregate %q; choose sum, mean, min or max", function)
	}
	total, err := newAccumulator(function, y.Type)
	if err != nil {
		return nil, err
	}
	chart, groups := &Chart{Method: "groups", Points: []Point{}}, newValueCounter(x.Type)
	err = r.scanVectors(x, y, func(xs, ys *column.Vector) error {
		chart.Rows += xs.Len
		ids := groups.add(xs)
		if groups.isFull() {
			return fmt.Errorf("%q has too many distinct values for bars; choose another field, or filter the rows", x.Name)
		}
		total.Add(ids, groups.values.Len, []*column.Vector{ys})
		return nil
	})
	if err != nil {
		return nil, err
	}
	chart.Groups = groups.values.Len
	chart.Points, err = selectLargestBars(groups, total)
	return chart, err
}

// selectLargestBars returns at most maxBars bars, by descending magnitude. If x
// is continuous and all bars fit, they are in x order.
func selectLargestBars(groups *valueCounter, total aggregate.Accumulator) ([]Point, error) {
	keys := groups.values
	totals, err := total.Result(keys.Len)
	if err != nil {
		return nil, err
	}
	heights := toCoordinates(nil, totals)
	for g, h := range heights {
		if !isFinite(h) {
			heights[g] = 0 // YText has the actual value
		}
	}
	order := groups.sortByFrequency()
	slices.SortStableFunc(order, func(a, b int) int {
		if isContinuous(keys.Type.Kind) && keys.Len <= maxBars {
			return column.Compare(keys, a, keys, b)
		}
		return cmp.Compare(math.Abs(heights[b]), math.Abs(heights[a]))
	})
	textOf := func(v *column.Vector, g int) *string {
		if v.IsNull(g) {
			return nil
		}
		return new(formatLabel(v, g))
	}
	points := []Point{}
	for i, g := range order[:min(len(order), maxBars)] {
		points = append(points, Point{float64(i), heights[g], heights[g], heights[g], groups.counts[g], textOf(keys, g), textOf(totals, g)})
	}
	return points, nil
}
