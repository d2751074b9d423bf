package expr

import (
	"errors"
	"time"

	"edk/internal/text"
)

// The strftime formats that functions take.
type (
	parseLayout  struct{ *text.Layout }
	formatLayout struct{ *text.Layout }
)

func compileFormatLayout(format string) (formatLayout, error) {
	l, err := text.CompileLayout(format)
	return formatLayout{l}, err
}

func compileParseLayout(format string) (parseLayout, error) {
	l, err := text.CompileLayout(format)
	if err == nil {
		err = l.CanParse()
	}
	return parseLayout{l}, err
}

func formatTime(k *kernelContext, t instant, l formatLayout, z *zone) stringEnd {
	before := len(k.out.Bytes)
	end := k.finishString(l.Append(k.out.Bytes, time.UnixMicro(t.micros).Add(time.Duration(t.nanos)).In(z.Location)))
	k.chargeCost(1, int(end)-before)
	return end
}

func (k *kernelContext) parseMoment(s string, l parseLayout) text.Moment {
	m, ok := l.Parse(bytesOf(s))
	if !ok && k.needsError() {
		k.failf("%s does not fit the format %s", quote(s), quote(l.String()))
	}
	return m
}

func (k *kernelContext) resolveMoment(m text.Moment, z *zone, policy text.Disambiguation) instant {
	micros, nanos, err := m.Resolve(z.Location, policy)
	switch {
	case err == nil:
	case errors.Is(err, text.ErrTimeRange):
		k.fail(err)
	default:
		k.failf(`%w (an argument after the zone, "earlier" or "later", chooses the instant)`, err)
	}
	return instant{micros, nanos}
}

func parseTime(k *kernelContext, s string, l parseLayout, z *zone, policy text.Disambiguation) instant {
	return k.resolveMoment(k.parseMoment(s, l), z, policy)
}

// dateInZone returns the date as it was written, unless an offset says that it belongs to another zone.
func (k *kernelContext) dateInZone(m text.Moment, z *zone) date {
	if !m.HasOffset {
		return date(m.Days)
	}
	return k.checkDate(dayOf(z.localMicros(k.resolveMoment(m, z, text.Reject))))
}

func parseISODate(k *kernelContext, s string, z *zone) date {
	m, ok := text.ParseMoment(bytesOf(s))
	if !ok && k.needsError() {
		k.failf("%s is not a date such as 2021-04-05 (parseDate reads other formats)", quote(s))
	}
	return k.dateInZone(m, z)
}
