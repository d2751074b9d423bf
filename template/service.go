package template

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/adhocore/gronx"

	"edk/internal/text"
)

// This file holds the options of a template that runs continuously.

const minRefreshInterval = 100 * time.Millisecond

// Notify is the webhook for failures and recoveries.
type Notify struct {
	URL     Pattern          `key:"url,required" doc:"The address to POST to, as ${env.NAME}."`
	Headers []Entry[Pattern] `key:"headers" doc:"HTTP request headers. Keep tokens in ${env.NAME}."`
}

func (notify *Notify) check(d *decoder, _ *node, valid bool) {
	if valid && !strings.HasPrefix(notify.URL.Text, "${env.") {
		notify.URL.Pos.RedactLine()
		d.failf(notify.URL.Pos, "the url of notify is a secret, and would be stored in the workspace").
			Hintf("put it in an environment variable, and write url: ${env.NAME}")
	}
}

// Retention says which untagged versions to keep.
type Retention struct {
	Versions *int `key:"versions" doc:"How many of the newest versions to keep."`
	Age      Name `key:"age" doc:"How long to keep a version, as a duration such as 12h or 7d."`
}

// GetLimits returns the options' values. One that is not given is 0.
func (r *Retention) GetLimits() (versionCount int, age time.Duration) {
	if r.Versions != nil {
		versionCount = *r.Versions
	}
	age, _ = parseDuration(r.Age.Text)
	return versionCount, age
}

func (r *Retention) check(d *decoder, n *node, valid bool) {
	switch versionCount, age := r.GetLimits(); {
	case !valid:
	case r.Versions == nil && !r.Age.Given():
		d.failf(n.pos(), "retention needs versions or age").Hintf("for example, retention: {versions: 100}")
	case r.Versions != nil && versionCount < 1:
		d.failf(n.findKey("versions").pos(), "versions must be at least 1").Hintf("the latest version is always kept")
	case r.Age.Given() && age <= 0:
		d.failf(r.Age.Pos, "age must be a positive duration, not %s", quoteTruncated(r.Age.Text)).Hintf("write one such as 12h or 7d")
	}
}

func parseDuration(value string) (time.Duration, bool) {
	nanos, ok := text.ParseDuration([]byte(value))
	return time.Duration(nanos), ok
}

// decodeOnce decodes a top-level option that only one of a template's files may give.
func decodeOnce[T any](l *loader, target **T, key, value *node) {
	if *target != nil {
		l.failf(key.pos(), "%s is already given in another file or document", key.text).Hintf("keep one of them")
		return
	}
	l.into(target, value, key.text)
}

func (s *Source) checkRefresh(d *decoder, n *node, origin, where string) {
	if !s.Refresh.Given() {
		return
	}
	const hint = `write a duration such as 5m, or five cron fields such as "0 6 * * 1-5"`
	interval, isInterval := parseDuration(s.Refresh.Text)
	switch {
	case origin == "" || origin == "value":
		d.rejectKeys(n, where, "it applies to files, URLs, databases and workspaces", "refresh")
	case isInterval && interval < minRefreshInterval:
		d.failf(s.Refresh.Pos, "refresh must be at least %s, not %s", minRefreshInterval, s.Refresh.Text).Hintf(hint)
	case isInterval:
	case len(strings.Fields(s.Refresh.Text)) != 5 || !gronx.IsValid(s.Refresh.Text):
		d.failf(s.Refresh.Pos, "refresh must be a duration or a cron expression, not %s", quoteTruncated(s.Refresh.Text)).Hintf(hint)
	case findNextTick(s.Refresh.Text, time.Now().UTC()).IsZero():
		d.failf(s.Refresh.Pos, "the cron expression %s matches no date", quoteTruncated(s.Refresh.Text)).Hintf(hint)
	}
}

// FindNextRefresh returns the first scheduled refresh of s that follows after, or the zero Time if there is none.
func (t *Template) FindNextRefresh(s *Source, after time.Time) time.Time {
	if !s.Refresh.Given() {
		return time.Time{}
	}
	if interval, ok := parseDuration(s.Refresh.Text); ok {
		return after.Add(interval)
	}
	if t.zone == nil {
		return findNextTick(s.Refresh.Text, after.UTC())
	}
	return findNextTick(s.Refresh.Text, after.In(t.zone))
}

func findNextTick(cron string, after time.Time) time.Time {
	next, err := gronx.NextTickAfter(cron, after, false)
	if err != nil || !next.After(after) {
		return time.Time{}
	}
	return next
}

// ServiceDefinition is a canonical text of notify, retention and every refresh. It is empty if there are none.
func (t *Template) ServiceDefinition() string {
	var definition []byte
	if t.Notify != nil {
		definition = appendDefinition(definition, reflect.ValueOf(t.Notify))
	}
	if t.Retention != nil {
		definition = appendDefinition(definition, reflect.ValueOf(t.Retention))
	}
	for _, s := range t.Sources {
		if s.Refresh.Given() {
			definition = fmt.Appendf(definition, "%q:%q", s.Name.Text, s.Refresh.Text)
		}
	}
	return string(definition)
}
