package typeconv

import (
	"math"
	"slices"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
)

// TimeUnits returns, for each field, the unit in which to write its
// timestamps: microseconds, unless some value needs nanoseconds. It reads only
// the fields that hold timestamps.
func TimeUnits(job *parallel.Job, fields []column.Field, rows column.BatchStream) ([]time.Duration, error) {
	units := slices.Repeat([]time.Duration{time.Microsecond}, len(fields))
	if !holdsTimestamps(column.StructOf(fields...)) {
		return units, nil
	}
	fine := parallel.Map(rows, func(b *column.Batch) (found []int, _ error) {
		for i, c := range b.Fields {
			if !holdsTimestamps(c.Type) {
				continue
			}
			v, err := c.Vector()
			if err != nil {
				return nil, err
			}
			if hasNanos(v, 0, v.Len) {
				found = append(found, i)
			}
		}
		return found, nil
	})
	return units, parallel.Each(job, fine, func(found []int) error {
		for _, i := range found {
			units[i] = time.Nanosecond
		}
		return nil
	})
}

func holdsTimestamps(t column.Type) bool {
	return t.Kind == column.Timestamp || slices.ContainsFunc(column.Types(t.Fields), holdsTimestamps)
}

func hasNanos(v *column.Vector, from, to int) bool {
	if v.Nanos == nil && v.Children == nil {
		return false
	}
	for i := from; i < to; i++ {
		if v.IsNull(i) {
			continue
		}
		first, end := i, i+1
		if v.Offsets != nil {
			first, end = v.Range(i)
		}
		if v.Nano(i) != 0 || slices.ContainsFunc(v.Children, func(c *column.Vector) bool { return hasNanos(c, first, end) }) {
			return true
		}
	}
	return false
}

// Counts returns timestamps as microseconds or nanoseconds since 1970.
func Counts(v *column.Vector, unit time.Duration) ([]int64, error) {
	if unit == time.Microsecond {
		return v.Ints, nil
	}
	counts := make([]int64, v.Len)
	for i, micros := range v.Ints {
		if v.IsNull(i) {
			continue
		}
		// The sum may wrap round and back; it is right if it still gives the same microsecond.
		counts[i] = micros*1000 + int64(v.Nano(i))
		if micros < math.MinInt64/1000-1 || micros > math.MaxInt64/1000 || (counts[i] < 0) != (micros < 0) {
			return nil, NewRowError(i, "the field has timestamps with nanoseconds, which this format holds only from 1677 to 2262, and also %s; "+
				"truncate the timestamps, or write csv or jsonl", time.UnixMicro(micros).UTC().Format(time.DateOnly))
		}
	}
	return counts, nil
}
