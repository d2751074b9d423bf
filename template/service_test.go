package template_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edk/template"
)

func loadServiceTemplate(t *testing.T, text string) (*template.Template, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "template.yaml")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	loaded, err := template.Load(path, template.Disk{})
	if err == nil {
		err = loaded.CheckCredentials(nil)
	}
	return loaded, err
}

func TestInvalidServiceOptions(t *testing.T) {
	for text, expected := range map[string]string{
		"sources: {a: {file: a.csv, refresh: 1ms}}":                     "at least 100ms",
		"sources: {a: {file: a.csv, refresh: 5}}":                       "a duration or a cron expression",
		"sources: {a: {file: a.csv, refresh: '* * * * * *'}}":           "a duration or a cron expression",
		"sources: {a: {file: a.csv, refresh: '61 * * * *'}}":            "a duration or a cron expression",
		"sources: {a: {file: a.csv, refresh: '0 0 30 2 *'}}":            "matches no date",
		"sources: {a: {value: 1, refresh: 5m}}":                         "refresh has no meaning",
		"notify: {url: 'https://example.com/hunter2'}":                  "is a secret",
		"notify: {url: '${env.URL}', headers: {X-Auth-Token: hunter2}}": "would be stored",
		"retention: {}":                                   "needs versions or age",
		"retention: {versions: 0}":                        "at least 1",
		"retention: {age: soon}":                          "positive duration",
		"retention: {age: 1d}\n---\nretention: {age: 2d}": "already given",
	} {
		if _, err := loadServiceTemplate(t, text); err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, expected %q and no secret", text, err, expected)
		}
	}
}

func TestFindNextRefresh(t *testing.T) {
	for _, c := range []struct{ refresh, after, expected string }{
		{"5m", "2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"},
		{"0 6 * * 1-5", "2026-01-02T05:00:00Z", "2026-01-05T05:00:00Z"},
		{"* * * * *", "2026-01-02T05:00:30Z", "2026-01-02T05:01:00Z"},
		{"0 0 29 2 *", "2026-01-01T00:00:00Z", "2028-02-28T23:00:00Z"},
		{"0 0 31 * *", "2026-01-31T12:00:00Z", "2026-03-30T22:00:00Z"},
		{"30 2 * * *", "2026-03-28T01:30:00Z", "2026-03-30T00:30:00Z"}, // 02:30 is skipped on the 29th
		{"30 2 * * *", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"}, // and repeated on the 25th
		{"*/15 * * * *", "2026-10-25T01:00:00Z", "2026-10-25T01:15:00Z"},
	} {
		loaded, err := loadServiceTemplate(t, "timezone: Europe/Berlin\nsources: {a: {file: a.csv, refresh: '"+c.refresh+"'}}")
		if err != nil {
			t.Fatal(err)
		}
		after, _ := time.Parse(time.RFC3339, c.after)
		if actual := loaded.FindNextRefresh(loaded.Sources[0], after).UTC().Format(time.RFC3339); actual != c.expected {
			t.Errorf("%s after %s: got %s, expected %s", c.refresh, c.after, actual, c.expected)
		}
		if strings.Contains(loaded.Sources[0].Definition(), "refresh") {
			t.Error("refresh is part of the source's definition")
		}
	}
}
