package expr

import (
	"math"
	"sync/atomic"
	"time"

	"edk/internal/text"
)

// A zone is a time zone that caches its offsets, since looking one up is far slower than applying it.
type zone struct {
	*time.Location
	ranges [512]atomic.Pointer[offsetRange] // direct-mapped by periods of about 13 days
}

// An offsetRange is a range of instants, in microseconds, with one offset.
type offsetRange struct{ from, to, offset int64 }

func parseZone(name string) (*zone, error) {
	location, err := text.Zone(name)
	if err != nil {
		return nil, err
	}
	return &zone{Location: location}, nil
}

// offset returns the microseconds by which the zone's clocks are ahead of UTC at an instant.
func (z *zone) offset(micros int64) int64 {
	if z.Location == time.UTC {
		return 0
	}
	slot := &z.ranges[uint64(micros>>40)%uint64(len(z.ranges))]
	s := slot.Load()
	if s == nil || micros < s.from || micros >= s.to {
		t := time.UnixMicro(micros).In(z.Location)
		_, seconds := t.Zone()
		s = &offsetRange{math.MinInt64, math.MaxInt64, int64(seconds) * 1e6}
		from, to := t.ZoneBounds()
		if !from.IsZero() {
			s.from = from.UnixMicro()
		}
		if !to.IsZero() {
			s.to = to.UnixMicro()
		}
		slot.Store(s)
	}
	return s.offset
}

// localMicros returns t as local time, in microseconds since 1970.
func (z *zone) localMicros(t instant) int64 { return t.micros + z.offset(t.micros) }

// firstInstant returns the first instant whose local time is localMicros or, if that is skipped, the transition.
func (z *zone) firstInstant(localMicros int64) int64 {
	before, after := z.offset(localMicros-microsPerDay), z.offset(localMicros+microsPerDay)
	for _, offset := range []int64{before, after} {
		if before == after || z.offset(localMicros-offset) == offset {
			return localMicros - offset
		}
	}
	transition, _ := time.UnixMicro(localMicros - before).In(z.Location).ZoneBounds()
	return transition.UnixMicro()
}
