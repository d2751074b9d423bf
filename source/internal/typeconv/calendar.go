package typeconv

import (
	"errors"
	"fmt"
	"math"
	"time"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
	"edk/source/infer"
)

// ErrYears is the cause of rejecting a date or timestamp.
var ErrYears = errors.New("is outside the years 1 to 9999")

// Dates reads ints as days since 1970.
func Dates(v *column.Vector) (*column.Vector, error) {
	if i := findOutOfRange(v, text.MinDate, text.MaxDate); i >= 0 {
		return nil, NewRowError(i, "the date %d days from 1970 %w", v.Ints[i], ErrYears)
	}
	v.Type = column.Date.Type()
	return v, nil
}

// Timestamps reads ints as units since 1970.
func Timestamps(v *column.Vector, unit time.Duration) (*column.Vector, error) {
	v.Type = column.Timestamp.Type()
	if unit == time.Nanosecond {
		for i, n := range v.Ints {
			micros, nanos := n/1000, n%1000
			if nanos < 0 {
				micros, nanos = micros-1, nanos+1000
			}
			if v.Ints[i] = micros; nanos != 0 {
				if v.Nanos == nil {
					v.Nanos = make([]int16, v.Len)
				}
				v.Nanos[i] = int16(nanos)
			}
		}
		return v, nil
	}
	perDay := int64(24 * time.Hour / unit)
	if i := findOutOfRange(v, text.MinDate*perDay, (text.MaxDate+1)*perDay-1); i >= 0 {
		return nil, NewRowError(i, "the timestamp %d days from 1970 %w", v.Ints[i]/perDay, ErrYears)
	}
	scale(v.Ints, unit.Microseconds())
	return v, nil
}

// LocalTimes is Timestamps for local times in the zone of options.
func LocalTimes(v *column.Vector, unit time.Duration, options *infer.Options) (*column.Vector, error) {
	v, err := Timestamps(v, unit)
	if err != nil || options.Zone == nil {
		return v, err
	}
	for i, micros := range v.Ints {
		if v.IsNull(i) {
			continue
		}
		sinceFirst := micros - text.MinTimestamp // so that division rounds down
		shown := text.Moment{Days: text.MinDate + sinceFirst/column.MicrosPerDay, Nanos: sinceFirst % column.MicrosPerDay * 1000, HasClock: true}
		if v.Ints[i], _, err = options.ResolveTime(shown); err != nil {
			return nil, &column.RowError{Row: i, Err: err}
		}
	}
	return v, nil
}

// Durations reads ints as a count of units.
func Durations(v *column.Vector, unit time.Duration) (*column.Vector, error) {
	if i := findOutOfRange(v, math.MinInt64/int64(unit), math.MaxInt64/int64(unit)); i >= 0 {
		return nil, &column.RowError{Row: i, Err: errLong}
	}
	scale(v.Ints, int64(unit))
	v.Type = column.Duration.Type()
	return v, nil
}

var errLong = errors.New("a duration holds at most 292 years")

// Interval returns a calendar interval in nanoseconds, a day being 24 hours.
func Interval(months, days, count int64, unit time.Duration) (int64, error) {
	if months != 0 {
		return 0, fmt.Errorf("an interval of %d months has no fixed length, so it is not a duration; store it as text or in days", months)
	}
	a, _ := decimal.FromInt(days).Mul(decimal.FromInt(int64(24 * time.Hour)))
	b, _ := decimal.FromInt(count).Mul(decimal.FromInt(int64(unit)))
	sum, _ := a.Add(b)
	nanos, ok := sum.Int64()
	if !ok {
		return 0, errLong
	}
	return nanos, nil
}

func scale(values []int64, by int64) {
	if by != 1 {
		for i := range values {
			values[i] *= by
		}
	}
}

// TimesOfDay reads ints as units since midnight, and gives text such as 09:30:00.
func TimesOfDay(v *column.Vector, unit time.Duration) (*column.Vector, error) {
	day := int64(24 * time.Hour / unit)
	if i := findOutOfRange(v, 0, day); i >= 0 {
		return nil, NewRowError(i, "%d is not a time of day", v.Ints[i])
	}
	out := column.New(column.String.Type(), v.Len)
	for _, n := range v.Ints {
		if n == day {
			out.Bytes = append(out.Bytes, "24:00:00"...)
		} else {
			out.Bytes = time.Time{}.Add(time.Duration(n)*unit).AppendFormat(out.Bytes, "15:04:05.999999999")
		}
		out.EndText()
	}
	out.Nulls = v.Nulls
	return out, nil
}
