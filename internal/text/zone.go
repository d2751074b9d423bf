package text

import (
	"archive/zip"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"
)

// zoneinfo is the IANA database, as Go ships it. time.LoadLocation would prefer
// the machine's, and so give different results on different machines.
//
//go:generate cp $GOROOT/lib/time/zoneinfo.zip .
//go:embed zoneinfo.zip
var zoneinfo string

var zoneFiles = sync.OnceValues(func() (*zip.Reader, error) {
	return zip.NewReader(strings.NewReader(zoneinfo), int64(len(zoneinfo)))
})

// Zone finds a time zone by name or offset. It rejects "Local", which depends on the machine.
func Zone(name string) (*time.Location, error) {
	if seconds, rest, ok := cutOffset([]byte(name)); ok && len(rest) == 0 {
		if seconds == 0 {
			return time.UTC, nil
		}
		return time.FixedZone(name, int(seconds)), nil
	}
	if name == "UTC" {
		return time.UTC, nil
	}
	files, err := zoneFiles()
	if err != nil {
		return nil, err
	}
	if rules, err := fs.ReadFile(files, name); err == nil {
		return time.LoadLocationFromTZData(name, rules)
	}
	return nil, fmt.Errorf(`unknown time zone %s; write a name such as "Europe/Paris" or "UTC", or an offset such as "+05:30"`, Quote([]byte(name)))
}

// A Disambiguation is the policy for a local time that occurs twice or never in a zone. Such a time
// has two candidate instants: one by the offset before the transition, and one by the offset after it.
type Disambiguation uint8

// The policies.
const (
	Reject  Disambiguation = iota // return an *AmbiguousTimeError
	Earlier                       // use the earlier candidate
	Later                         // use the later candidate
)

// ParseDisambiguation parses "error", "earlier" or "later". The empty string is "error".
func ParseDisambiguation(name string) (Disambiguation, error) {
	switch name {
	case "", "error":
		return Reject, nil
	case "earlier":
		return Earlier, nil
	case "later":
		return Later, nil
	}
	return Reject, fmt.Errorf(`unknown policy %s for an ambiguous local time; write "earlier", "later" or "error"`, Quote([]byte(name)))
}

// An AmbiguousTimeError reports a local time that occurs twice or never. Callers add the option that decides.
type AmbiguousTimeError struct {
	Local   time.Time // the local time, with UTC as a placeholder zone
	Zone    string
	Skipped bool // the time occurs never rather than twice
}

func (e *AmbiguousTimeError) Error() string {
	local := e.Local.Format(time.DateTime)
	if e.Skipped {
		return fmt.Sprintf("the local time %s never occurs in %s, because the clocks go forward", local, e.Zone)
	}
	return fmt.Sprintf("the local time %s occurs twice in %s, because the clocks go back", local, e.Zone)
}

// ErrTimeRange reports an instant that a timestamp cannot represent.
var ErrTimeRange = errors.New("timestamp overflow: the result is outside the years 1 to 9999")

// Resolve returns the instant, reading a moment with no offset as local time in zone, or in UTC
// if zone is nil. A date with no time of day is the first instant of that day, whatever the policy.
// The error is an *AmbiguousTimeError or ErrTimeRange.
func (m Moment) Resolve(zone *time.Location, policy Disambiguation) (micros int64, nanos int16, err error) {
	if !m.HasOffset && zone != nil && zone != time.UTC {
		if m.Offset, err = m.resolveOffset(zone, policy); err != nil {
			return 0, 0, err
		}
	}
	micros, nanos, ok := m.UTC()
	if !ok {
		return 0, 0, ErrTimeRange
	}
	return micros, nanos, nil
}

func (m Moment) resolveOffset(zone *time.Location, policy Disambiguation) (int32, error) {
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return int64(offset)
	}
	local := m.Days*86400 + m.Nanos/1e9
	before, after := offsetAt(local-86400), offsetAt(local+86400)
	if before == after {
		return int32(before), nil
	}
	validBefore, validAfter := offsetAt(local-before) == before, offsetAt(local-after) == after
	switch {
	case validAfter && !validBefore:
		return int32(after), nil
	case validBefore && !validAfter, !m.HasClock && m.Nanos == 0:
		return int32(before), nil
	case policy == Earlier:
		return int32(max(before, after)), nil
	case policy == Later:
		return int32(min(before, after)), nil
	}
	return 0, &AmbiguousTimeError{Local: time.Unix(local, 0).UTC(), Zone: zone.String(), Skipped: !validBefore}
}
