package expr

import (
	"edk/internal/column"
	"edk/internal/text"
)

func timeRangeFunctions() []*function {
	times := newParams(column.Timestamp, column.Timestamp)
	return []*function{
		defineFunction("monthsBetween(from, to[, zone])", "The whole months from one date to the other, as `addMonths` counts them; negative if `to` is earlier. A timestamp counts as its date in the zone.",
			`monthsBetween(date(2021, 1, 15), date(2021, 4, 14))`, `2`,
			newCustomOverload(intType, append(times, zoneParam), func(c *call) *node {
				getArgumentCodec[*zone](c, 2)
				return pure2(countMonths).buildOn(c.compiler, 0, c.convertToDate(0), c.convertToDate(1))
			}).withDefaults(utc())),
		defineFunction("dateRange(from, to, unit[, zone[, ambiguous]])", "`from`, and each whole number of units after it that is before `to`. The units are those of `truncate`. Two dates give dates.",
			`dateRange(date(2021, 1, 31), date(2021, 3, 31), "month")`, `["2021-01-31","2021-02-28"]`,
			newCustomOverload(unknownType, append(times, codecOf[calendarUnit]().param, zoneParam, codecOf[text.Disambiguation]().param), compileDateRange).
				withDefaults(utc(), rejectAmbiguous())),
	}
}

// convertToDate returns argument i as its date in the zone that is argument 2.
func (c *call) convertToDate(i int) *node {
	if c.original[i].kind() == column.Date {
		return c.original[i]
	}
	return c.compileCall("date", c.original[i], c.args[2])
}

func countMonths(from, to date) int64 {
	fromYear, fromMonth, fromDay := text.Civil(int64(from))
	toYear, toMonth, toDay := text.Civil(int64(to))
	months, shiftedDay := int64((toYear-fromYear)*12+toMonth-fromMonth), min(fromDay, text.DaysIn(toYear, toMonth))
	return months - toBit(months > 0 && shiftedDay > toDay) + toBit(months < 0 && shiftedDay < toDay)
}

func compileDateRange(c *call) *node {
	units, zones, policies := getArgumentCodec[calendarUnit](c, 2), getArgumentCodec[*zone](c, 3), getArgumentCodec[text.Disambiguation](c, 4)
	item, _ := column.Unify(c.original[0].typ, c.original[1].typ)
	for i, arg := range c.original[:2] {
		if c.args[i] = arg; arg.kind() != item.Kind {
			c.args[i] = c.compileCall("timestamp", arg, c.args[3])
		}
	}
	return c.applyKernel(column.ListOf(item), func(k *kernelContext, args []*column.Vector) {
		getUnit, getZone, getPolicy := newRowReader(k, units, args[2]), newRowReader(k, zones, args[3]), newRowReader(k, policies, args[4])
		getBound := func(v *column.Vector) instant { return instant{v.Ints[k.operandRow(v)], v.Nano(k.operandRow(v))} }
		k.forEachList(func() {
			from, to, unit, z, policy := getBound(args[0]), getBound(args[1]), getUnit(), getZone(), getPolicy()
			switch {
			case k.nulls.Has(k.row):
			case item.Kind == column.Timestamp:
				k.appendTimeRange(from, to, unit, z, policy)
			case unit.isWithinDay():
				k.failf("dateRange cannot step through dates by less than a day; convert one of them with timestamp(x)")
			default:
				k.appendDateRange(from.micros, to.micros, unit)
			}
		})
	}, c.args...)
}

func (u calendarUnit) isWithinDay() bool { return u.months == 0 && u.micros < microsPerDay }

// shiftDay returns the day that is n units after day, and whether it is a valid date.
func (u calendarUnit) shiftDay(day, n int64) (int64, bool) {
	if u.months > 0 {
		return shiftMonths(day, n*u.months)
	}
	day += n * (u.micros / microsPerDay)
	return day, day <= text.MaxDate
}

func (k *kernelContext) appendDateRange(from, to int64, unit calendarUnit) {
	items := k.out.Children[0]
	start := items.Len
	for day, ok := from, true; ok && day < to; day, ok = unit.shiftDay(from, int64(items.Len-start)) {
		items.AppendInt(day)
	}
	k.chargeCost(items.Len-start, valueCost)
}

func (k *kernelContext) appendTimeRange(from, to instant, unit calendarUnit, z *zone, policy text.Disambiguation) {
	firstDay, lastDay := dayOf(z.localMicros(from)), dayOf(z.localMicros(to))
	for t, n := from, int64(1); t.compare(to) < 0 && !k.nulls.Has(k.row) && k.chargeCost(1, valueCost); n++ {
		k.out.Children[0].AppendTime(t.micros, t.nanos)
		if unit.isWithinDay() {
			t.micros += unit.micros
			continue
		}
		// An ambiguous local time fails only if it may be before the end.
		day, ok := unit.shiftDay(firstDay, n)
		if !ok || day > lastDay || day == lastDay && k.moveToDay(from, z, date(day), text.Earlier).compare(to) >= 0 {
			return
		}
		t = k.moveToDay(from, z, date(day), policy)
	}
}
