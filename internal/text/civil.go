package text

import (
	"time"

	"edk/internal/column"
)

// The years 1 to 9999, as dates and as timestamps.
const (
	MinDate      = -719162
	MaxDate      = 2932896
	MinTimestamp = MinDate * column.MicrosPerDay
	MaxTimestamp = (MaxDate+1)*column.MicrosPerDay - 1
)

// The arithmetic below starts years in March, so that a leap day comes last,
// and counts from this long before year 0, so that it is never negative.
const (
	shiftYears = 400 * 1000
	shiftDays  = 146097*1000 + 719468
)

// Days returns the days since 1970 of a date. The month is from 1 to 12.
func Days(year, month, day int) int64 {
	y, m := uint64(year+shiftYears), uint64(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	return int64(y*1461/4-y/100+y/400+(979*m-2919)/32) + int64(day) - 1 - shiftDays
}

// Civil is the inverse of Days.
func Civil(days int64) (year, month, day int) {
	n := 4*uint64(days+shiftDays) + 3
	century, n := n/146097, n%146097|3
	y, m := 100*century+n/1461, 2141*(n%1461/4)+197913
	year, month, day = int(y)-shiftYears, int(m>>16), int(m&0xffff/2141)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DaysIn returns the length of a month.
func DaysIn(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month>>3)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// Date is Days for a date that may not exist, or lie outside the years 1 to 9999.
func Date(year, month, day int) (days int64, ok bool) {
	if uint(year-1) >= 9999 || uint(month-1) >= 12 || day < 1 || day > 28 && day > DaysIn(year, month) {
		return 0, false
	}
	return Days(year, month, day), true
}

// SplitDay returns a timestamp's UTC date and the microseconds since its midnight.
func SplitDay(micros int64) (days, rest int64) {
	days, rest = micros/column.MicrosPerDay, micros%column.MicrosPerDay
	if rest < 0 {
		return days - 1, rest + column.MicrosPerDay
	}
	return days, rest
}

// Time returns row i of a date or timestamp vector, in UTC.
func Time(v *column.Vector, i int) time.Time {
	if v.Type.Kind == column.Date {
		return time.Unix(v.Ints[i]*86400, 0).UTC()
	}
	return time.UnixMicro(v.Ints[i]).Add(time.Duration(v.Nano(i))).UTC()
}

// A Moment is a date, and perhaps a time and an offset, as they were written.
type Moment struct {
	Days      int64
	Nanos     int64 // since midnight
	Offset    int32 // seconds east of UTC
	HasClock  bool
	HasOffset bool
}

// UTC returns the instant, reading a moment with no offset as UTC. ok is false outside the years 1 to 9999.
func (m Moment) UTC() (micros int64, nanos int16, ok bool) {
	micros = m.Days*column.MicrosPerDay + m.Nanos/1000 - int64(m.Offset)*1e6
	return micros, int16(m.Nanos % 1000), MinTimestamp <= micros && micros <= MaxTimestamp
}
