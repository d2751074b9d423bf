package expr

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"edk/internal/kernel"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/diag"
	"edk/internal/text"
)

const (
	microsPerMinute = 60e6
	microsPerHour   = 60 * microsPerMinute
	microsPerDay    = column.MicrosPerDay
)

func utc() *column.Vector { return column.OfStrings("UTC") }

// rejectAmbiguous is the default of a text.Disambiguation parameter.
func rejectAmbiguous() *column.Vector { return column.OfStrings("error") }

func timeFunctions() []*function {
	return []*function{
		defineFunction("date(x[, zone])", "The date of a timestamp, or of ISO text. `date(y, m, d)` makes one from its parts.", `date("2021-04-05T23:30:00Z", "Asia/Tokyo")`, `"2021-04-06"`,
			withOptionalZone(fn2(func(k *kernelContext, t instant, z *zone) date { return k.checkDate(dayOf(z.localMicros(t))) })),
			validateConstant(fn2(parseISODate)).withDefaults(utc()), fn3(dateOfParts)),
		defineFunction("year(t[, zone])", "The year.", `year(date(2021, 4, 5))`, `2021`, newCalendarOverload(yearOf)),
		defineFunction("month(t[, zone])", "The month, from 1.", `month(date(2021, 4, 5))`, `4`, newCalendarOverload(monthOf)),
		defineFunction("day(t[, zone])", "The day of the month, from 1.", `day(date(2021, 4, 5))`, `5`, newCalendarOverload(dayOfMonth)),
		defineFunction("weekday(t[, zone])", "1 for Monday to 7 for Sunday.", `weekday(date(2021, 4, 5))`, `1`, newCalendarOverload(weekdayOf)),
		defineFunction("hour(t[, zone])", "The hour, 0 to 23.", `hour(timestamp("2021-04-05T09:30:00Z"), "Europe/Paris")`, `11`, newCalendarOverload(hourOf)),
		defineFunction("minute(t[, zone])", "The minute.", `minute(timestamp("2021-04-05T09:30:00Z"))`, `30`, newCalendarOverload(minuteOf)),
		defineFunction("truncate(t, unit[, zone])", "The start of the `second`, `minute`, `hour`, `day`, `week` (from Monday), `month`, `quarter` or `year`, of the same type as `t`.",
			`truncate(date(2021, 5, 20), "quarter")`, `"2021-04-01"`, preserveDates(withOptionalZone(fn3(truncate)))),
		defineFunction("addDays(t, n[, zone[, ambiguous]])", "The same time of day, `n` days later.", `addDays(date(2021, 4, 5), -5)`, `"2021-03-31"`, preserveDates(withOptionalZone(fn4(addDays), rejectAmbiguous()))),
		defineFunction("addMonths(t, n[, zone[, ambiguous]])", "The same day `n` months later, or that month's last.", `addMonths(date(2021, 1, 31), 1)`, `"2021-02-28"`, preserveDates(withOptionalZone(fn4(addMonths), rejectAmbiguous()))),
		defineFunction("daysBetween(from, to[, zone])", "The days from one date to the other. A timestamp counts as its date in the zone.", `daysBetween(date(2021, 1, 1), date(2021, 2, 1))`, `31`,
			newCustomOverload(intType, append(newParams(column.Timestamp, column.Timestamp), zoneParam), compileDaysBetween).withDefaults(utc())),
		defineFunction("parseDate(s, format[, zone])", "A date from text in a strftime format.", `parseDate("05/04/2021", "%d/%m/%Y")`, `"2021-04-05"`,
			fn2(func(k *kernelContext, s string, l parseLayout) date { return date(k.parseMoment(s, l).Days) }),
			fn3(func(k *kernelContext, s string, l parseLayout, z *zone) date {
				return k.dateInZone(k.parseMoment(s, l), z)
			})),
		defineFunction("parseTime(s, format[, zone[, ambiguous]])", "A timestamp likewise. The zone is for text with no offset.", `parseTime("2021-04-05 09:30", "%Y-%m-%d %H:%M", "Europe/Paris")`, `"2021-04-05T07:30:00Z"`,
			fn4(parseTime).withDefaults(utc(), rejectAmbiguous())),
		defineFunction("formatTime(t, format[, zone])", "Text in a strftime format.", `formatTime(date(2021, 4, 5), "%d %b %Y")`, `"05 Apr 2021"`, withOptionalZone(fn3(formatTime))),
		defineFunction("fromEpoch(n, unit)", "The timestamp `n` units after 1970 began. The unit is `s`, `ms`, `us` or `ns`, or a word from `nanosecond` to `day`.",
			`fromEpoch(1500, "ms")`, `"1970-01-01T00:00:01.5Z"`, fn2(fromEpoch), fn2(fromFractionalEpoch)),
	}
}

// timeMethods are standard CEL's, most of which count from 0.
func timeMethods() []*function {
	const t = `timestamp("2021-04-05T09:30:15.250Z")`
	inUnits := func(unit time.Duration) overload {
		return pure1(func(d duration) int64 { return int64(d) / int64(unit) })
	}
	return []*function{
		defineFunction("t.getFullYear([zone])", "The year.", t+`.getFullYear()`, `2021`, newCalendarOverload(yearOf)),
		defineFunction("t.getMonth([zone])", "The month, from 0.", t+`.getMonth()`, `3`, newCalendarOverload(func(w int64) int64 { return monthOf(w) - 1 })),
		defineFunction("t.getDate([zone])", "The day of the month, from 1.", t+`.getDate()`, `5`, newCalendarOverload(dayOfMonth)),
		defineFunction("t.getDayOfMonth([zone])", "The day of the month, from 0.", t+`.getDayOfMonth()`, `4`, newCalendarOverload(func(w int64) int64 { return dayOfMonth(w) - 1 })),
		defineFunction("t.getDayOfWeek([zone])", "0 for Sunday to 6 for Saturday.", t+`.getDayOfWeek()`, `1`, newCalendarOverload(func(w int64) int64 { return weekdayOf(w) % 7 })),
		defineFunction("t.getDayOfYear([zone])", "The day of the year, from 0.", t+`.getDayOfYear()`, `94`,
			newCalendarOverload(func(w int64) int64 { return dayOf(w) - text.Days(int(yearOf(w)), 1, 1) })),
		defineFunction("t.getHours([zone])", "The hour; of a duration, its whole hours.", `duration("1d").getHours()`, `24`, newCalendarOverload(hourOf), inUnits(time.Hour)),
		defineFunction("t.getMinutes([zone])", "The minute; of a duration, its whole minutes.", `duration("2h").getMinutes()`, `120`, newCalendarOverload(minuteOf), inUnits(time.Minute)),
		defineFunction("t.getSeconds([zone])", "The second; of a duration, its whole seconds.", t+`.getSeconds()`, `15`,
			newCalendarOverload(func(w int64) int64 { return floorMod(w, microsPerMinute) / 1e6 }), inUnits(time.Second)),
		defineFunction("t.getMilliseconds([zone])", "The millisecond; of a duration, the milliseconds beyond its whole seconds.", t+`.getMilliseconds()`, `250`,
			newCalendarOverload(func(w int64) int64 { return floorMod(w, 1e6) / 1e3 }), pure1(func(d duration) int64 { return int64(d) / 1e6 % 1e3 })),
	}
}

// withOptionalZone makes f's zone parameter optional, along with the parameters after it, whose defaults are given.
// A date is the same day in every zone, so for a date the zone is validated but not used.
func withOptionalZone(f overload, defaults ...*column.Vector) overload {
	i := f.zoneIndex()
	return f.withDefaults(append([]*column.Vector{utc()}, defaults...)...).withWrapper(func(c *call, build func(*call) *node) *node {
		if c.original[0].kind() == column.Date && len(c.original) > i {
			c.args[i] = fn1(func(*kernelContext, *zone) string { return "UTC" }).buildOn(c.compiler, 0, c.args[i])
		}
		return build(c)
	})
}

func compileDaysBetween(c *call) *node {
	if c.original[0].kind() != column.Date && c.original[1].kind() != column.Date {
		return fn3(func(_ *kernelContext, from, to instant, z *zone) int64 {
			return dayOf(z.localMicros(to)) - dayOf(z.localMicros(from))
		}).build(c)
	}
	getArgumentCodec[*zone](c, 2) // validates a constant zone, even for two dates
	dates := slices.Clone(c.original[:2])
	for i, arg := range dates {
		if arg.kind() != column.Date {
			dates[i] = c.compileCall("date", arg, c.args[2])
		}
	}
	return pure2(func(from, to date) int64 { return int64(to - from) }).buildOn(c.compiler, 0, dates...)
}

// preserveDates makes a function from timestamps to timestamps give a date for a date.
func preserveDates(f overload) overload {
	f.result = unknownType
	return f.withWrapper(func(c *call, build func(*call) *node) *node {
		if c.original[0].kind() != column.Date {
			return build(c)
		}
		return pure1(func(t instant) date { return date(dayOf(t.micros)) }).buildOn(c.compiler, 0, build(c))
	})
}

//go:noinline
func newCalendarOverload(part func(localMicros int64) int64) overload {
	return withOptionalZone(loop2(func(_ *kernelContext, out []int64, t []instant, z []*zone) {
		for i := range out {
			if z[i] != nil { // nil for a row whose zone is invalid
				out[i] = part(z[i].localMicros(t[i]))
			}
		}
	}).withWrapper(func(c *call, build func(*call) *node) *node {
		if _, isConstant := c.args[1].constantString(); isConstant { // only an unknown zone can fail
			return build(c).markInfallible(c.args...)
		}
		return build(c)
	}))
}

func floorDiv(a, b int64) int64 { return a/b + a%b>>63 }
func floorMod(a, b int64) int64 { return a - floorDiv(a, b)*b }

func dayOf(localMicros int64) int64      { return floorDiv(localMicros, microsPerDay) }
func hourOf(localMicros int64) int64     { return floorMod(localMicros, microsPerDay) / microsPerHour }
func minuteOf(localMicros int64) int64   { return floorMod(localMicros, microsPerHour) / microsPerMinute }
func weekdayOf(localMicros int64) int64  { return floorMod(dayOf(localMicros)+3, 7) + 1 }
func yearOf(localMicros int64) int64     { y, _, _ := text.Civil(dayOf(localMicros)); return int64(y) }
func monthOf(localMicros int64) int64    { _, m, _ := text.Civil(dayOf(localMicros)); return int64(m) }
func dayOfMonth(localMicros int64) int64 { _, _, d := text.Civil(dayOf(localMicros)); return int64(d) }

func (t instant) compare(u instant) int {
	return cmp.Or(cmp.Compare(t.micros, u.micros), cmp.Compare(t.nanos, u.nanos))
}

func (k *kernelContext) checkDate(days int64) date {
	if days < text.MinDate || days > text.MaxDate {
		k.fail(text.ErrTimeRange)
		return 0
	}
	return date(days)
}

// newInstant returns the time that many microseconds and nanoseconds after 1970 began.
func (k *kernelContext) newInstant(micros, nanos int64) instant {
	if micros += floorDiv(nanos, 1000); micros < text.MinTimestamp || micros > text.MaxTimestamp {
		k.fail(text.ErrTimeRange)
		return instant{}
	}
	return instant{micros, int16(floorMod(nanos, 1000))}
}

func (k *kernelContext) addDuration(t instant, d duration, sign int64) instant {
	return k.newInstant(t.micros+sign*int64(d/1000), int64(t.nanos)+sign*int64(d%1000))
}

func subtractInstants(k *kernelContext, t, from instant) duration {
	nanos, _ := decimal.FromInt(t.micros - from.micros).Pad(3)
	nanos, _ = nanos.Add(decimal.FromInt(int64(t.nanos - from.nanos)))
	d, ok := nanos.Int64()
	if !ok {
		k.fail(errDurationRange)
	}
	return duration(d)
}

func dateOfParts(k *kernelContext, y, m, d int64) date {
	days, ok := text.Date(int(y), int(m), int(d))
	if !ok {
		k.failf("there is no date with year %d, month %d and day %d", y, m, d)
	}
	return date(days)
}

// moveToDay returns the instant on day that has the same local time of day as t.
func (k *kernelContext) moveToDay(t instant, z *zone, day date, policy text.Disambiguation) instant {
	local := z.localMicros(t)
	if int64(day) == dayOf(local) {
		return t
	}
	timeOfDay := floorMod(local, microsPerDay)
	target := int64(day)*microsPerDay + timeOfDay
	if offset := z.offset(target - microsPerDay); offset == z.offset(target+microsPerDay) {
		return k.newInstant(target-offset, int64(t.nanos))
	}
	return k.resolveMoment(text.Moment{Days: int64(day), Nanos: timeOfDay*1000 + int64(t.nanos), HasClock: true}, z, policy)
}

// maxDayShift exceeds the number of days in the years 1 to 9999.
const maxDayShift = 1 << 22

func addDays(k *kernelContext, t instant, n int64, z *zone, policy text.Disambiguation) instant {
	return k.moveToDay(t, z, k.checkDate(dayOf(z.localMicros(t))+min(max(n, -maxDayShift), maxDayShift)), policy)
}

func addMonths(k *kernelContext, t instant, n int64, z *zone, policy text.Disambiguation) instant {
	days, ok := shiftMonths(dayOf(z.localMicros(t)), n)
	if !ok {
		k.fail(text.ErrTimeRange)
	}
	return k.moveToDay(t, z, date(days), policy)
}

// shiftMonths returns the same day n months later, or that month's last, and whether that is a valid date.
func shiftMonths(day, n int64) (int64, bool) {
	y, m, d := text.Civil(day)
	months := int64(y*12+m-1) + min(max(n, -maxDayShift), maxDayShift)
	y, m = int(floorDiv(months, 12)), int(floorMod(months, 12))+1
	return text.Date(y, m, min(d, text.DaysIn(y, m)))
}

// A calendarUnit is a number of microseconds or a number of months.
type calendarUnit struct{ micros, months int64 }

func parseCalendarUnit(name string) (calendarUnit, error) {
	names := []string{"second", "minute", "hour", "day", "week", "month", "quarter", "year"}
	units := []calendarUnit{{1e6, 0}, {microsPerMinute, 0}, {microsPerHour, 0}, {microsPerDay, 0}, {7 * microsPerDay, 0}, {0, 1}, {0, 3}, {0, 12}}
	if i := slices.Index(names, name); i >= 0 {
		return units[i], nil
	}
	return calendarUnit{}, unknownUnit(name, names)
}

func unknownUnit(name string, names []string) error {
	return diag.Errorf(diag.Pos{}, "unknown unit %s", quote(name)).Suggest(name, names)
}

func truncate(k *kernelContext, t instant, unit calendarUnit, z *zone) instant {
	localMicros := z.localMicros(t)
	switch day := dayOf(localMicros); {
	case unit.months > 0:
		y, m, _ := text.Civil(day)
		localMicros = text.Days(y, m-(m-1)%int(unit.months), 1) * microsPerDay
	case unit.micros > microsPerDay:
		localMicros = (day + 1 - weekdayOf(localMicros)) * microsPerDay
	case unit.micros == microsPerDay:
		localMicros = day * microsPerDay
	default: // a repeated local hour is two distinct hours
		return k.newInstant(t.micros-floorMod(localMicros, unit.micros), 0)
	}
	return k.newInstant(z.firstInstant(localMicros), 0)
}

// An epochUnit is a number of nanoseconds.
type epochUnit int64

func parseEpochUnit(name string) (epochUnit, error) {
	units := map[string]time.Duration{
		"ns": 1, "us": time.Microsecond, "ms": time.Millisecond, "s": time.Second, "d": 24 * time.Hour,
		"nanosecond": 1, "microsecond": time.Microsecond, "millisecond": time.Millisecond, "second": time.Second,
		"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour,
	}
	unit := units[name]
	if unit == 0 && len(name) > 3 {
		unit = units[strings.TrimSuffix(name, "s")]
	}
	if unit == 0 {
		return 0, unknownUnit(name, slices.Sorted(maps.Keys(units)))
	}
	return epochUnit(unit), nil
}

func fromEpoch(k *kernelContext, n int64, unit epochUnit) instant {
	if unit == 1 {
		return k.newInstant(0, n)
	}
	micros, ok := kernel.MultiplyInt(n, int64(unit/1000))
	if !ok {
		micros = math.MaxInt64
	}
	return k.newInstant(micros, 0)
}

// fromFractionalEpoch takes the number as it prints, so that 0.1 seconds is exactly that.
func fromFractionalEpoch(k *kernelContext, x float64, unit epochUnit) instant {
	const scale = 15
	n, read := decimal.FromFloat(x, scale)
	nanos, fits := n.Mul(decimal.FromInt(int64(unit)))
	nanos = nanos.Drop(scale, decimal.HalfAway)
	micros, small := nanos.Drop(3, decimal.TowardZero).Int64()
	if !read || !fits || !small {
		return k.newInstant(math.MaxInt64, 0)
	}
	rest, _ := nanos.Rem(decimal.FromInt(1000)).Int64()
	return k.newInstant(micros, rest)
}
