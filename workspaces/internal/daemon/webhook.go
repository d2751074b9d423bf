package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"edk/source"
	"edk/source/remote"
	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

const (
	// failingPrefix, followed by a qualified name, is the record of a stream or sink whose failure has been notified.
	failingPrefix  = "failing/"
	webhookTimeout = 15 * time.Second
)

// An event is the body of a webhook request.
type event struct {
	Event     string    `json:"event"` // failing or recovered
	Workspace string    `json:"workspace"`
	Kind      string    `json:"kind"` // stream or sink
	Name      string    `json:"name"`
	Version   int       `json:"version"`
	Time      time.Time `json:"time"`
	Error     string    `json:"error,omitempty"`
	Text      string    `json:"text"` // has no data, since chat services interpret its markup
}

func newEvent(workspace, qualifiedName string, version int, failure error) event {
	e := event{Event: "recovered", Workspace: workspace, Kind: "stream", Version: version, Time: time.Now().UTC()}
	_, e.Name, _ = strings.Cut(qualifiedName, ".")
	if strings.HasPrefix(qualifiedName, build.SinkPrefix) {
		e.Kind = "sink"
	}
	if failure != nil {
		e.Event, e.Error = "failing", failure.Error()
	}
	e.Text = fmt.Sprintf("edk: %s %q of workspace %q: %s", e.Kind, e.Name, workspace, e.Event)
	return e
}

// A Webhook is a template's notify with its variables expanded.
type Webhook struct {
	url     string
	header  http.Header
	secrets []source.Expanded
}

// NewWebhook returns nil if p has no notify.
func NewWebhook(p *build.Project) (*Webhook, error) {
	if p.Notify == nil {
		return nil, nil
	}
	variables := source.Variables{Vars: p.Vars}
	address, err := variables.Expand(p.Notify.URL)
	if err != nil {
		return nil, err
	}
	w := &Webhook{url: address.Real, header: http.Header{}, secrets: []source.Expanded{address}}
	for _, header := range p.Notify.Headers {
		value, err := variables.Expand(header.Value)
		if err != nil {
			return nil, err
		}
		w.header.Add(header.Name.Text, value.Real)
		w.secrets = append(w.secrets, value)
	}
	return w, nil
}

// Notify posts an event for each of outcomes that differs from what was last notified. It records
// an event only after the server has accepted it, so a later call repeats one that failed.
func (w *Webhook) Notify(ctx context.Context, s *store.Store, workspace string, outcomes build.Outcomes) error {
	lock, err := s.LockResource(ctx, "notify")
	if err != nil {
		return err
	}
	defer lock.Close()
	records, recordsErr := s.Records(failingPrefix)
	latest, latestErr := s.Latest()
	if err := errors.Join(recordsErr, latestErr); err != nil {
		return err
	}
	isFailing := map[string]bool{}
	for _, record := range records {
		isFailing[strings.TrimPrefix(record.Key, failingPrefix)] = true
	}
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		if isFailing[name] == (outcomes[name] != nil) {
			continue
		}
		if err := w.post(ctx, newEvent(workspace, name, latest.Number, outcomes[name])); err != nil {
			return fmt.Errorf("notify: the event for %s was not delivered: %w", name, err)
		}
		record := store.Record{Key: failingPrefix + name}
		if outcomes[name] != nil {
			record.Value = []byte("true")
		}
		if err := s.Save(record); err != nil {
			return err
		}
	}
	return nil
}

func (w *Webhook) post(ctx context.Context, e event) error {
	ctx, cancel := context.WithTimeoutCause(ctx, webhookTimeout, fmt.Errorf("no response within %s", webhookTimeout))
	defer cancel()
	return source.RedactAddresses(remote.PostJSON(ctx, w.url, w.header, catalog.Marshal(e)), w.secrets...)
}
