package template

import (
	"strconv"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
)

// setTimezone records the top-level timezone. Several files may state it if they agree.
func (l *loader) setTimezone(n *node) {
	var name Name
	if !l.succeeds(func() { l.into(&name, n, "timezone") }) {
		return
	}
	zone, err := text.Zone(name.Text)
	switch first := l.t.Timezone; {
	case err != nil:
		l.fail(diag.Errorf(name.Pos, "%w", err))
	case !first.Given():
		l.t.Timezone, l.t.zone, l.zone = name, zone, zone
	case first.Text != name.Text:
		l.failf(name.Pos, "timezone is %s here, but %s at %s", quoteTruncated(name.Text), quoteTruncated(first.Text), formatLine(first.Pos)).
			Hintf("a template has one top-level timezone; a source can set its own")
	}
}

// defineZone is empty without a top-level timezone, so that such a template keeps its definitions.
func (d *Decl) defineZone() string {
	if d.DefaultZone == "" {
		return ""
	}
	return " timezone " + strconv.Quote(d.DefaultZone)
}

// AmbiguousZone returns the source's timezone if a calendar function with no zone argument could mean
// either that zone or UTC: it differs from UTC, and the template has no top-level timezone. Otherwise it is empty.
func (s *Source) AmbiguousZone() string {
	if s.DefaultZone != "" || s.Timezone.Text == "" {
		return ""
	}
	zone, err := text.Zone(s.Timezone.Text)
	if err != nil {
		return "" // the source's reader reports it
	}
	epoch := time.Unix(0, 0).In(zone)
	_, offset := epoch.Zone()
	if start, end := epoch.ZoneBounds(); offset == 0 && start.IsZero() && end.IsZero() {
		return ""
	}
	return s.Timezone.Text
}

// appendLocalTime appends a timestamp with no offset as a local time in c.zone. It reports whether n is a timestamp.
func (c *converter) appendLocalTime(v *column.Vector, n *node) bool {
	moment, ok := text.ParseMoment([]byte(n.text))
	if !ok {
		return false
	}
	micros, nanos, err := moment.Resolve(c.zone, text.Reject)
	if err != nil {
		c.failf(n, "%w", err).Hintf("write the time with its offset, as in 2021-10-31T02:30:00+01:00")
	}
	v.AppendTime(micros, nanos)
	return true
}
