package workspaces

import (
	"context"
	"fmt"
	"io/fs"
	"time"

	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/daemon"
)

// Retention limits a workspace's history. A version that exceeds either limit is dropped, unless it is the latest or is tagged.
type Retention struct {
	Versions int           // how many of the newest to keep; 0 is no limit
	Age      time.Duration // 0 is no limit
}

// PruneResult is what Prune did.
type PruneResult struct {
	Dropped []int `json:"dropped"` // versions
}

// Prune drops the versions that r does not keep. Unlike GC it runs beside readers and
// writers, and does not shrink the file: later versions reuse the space.
func (w *Workspace) Prune(ctx context.Context, r Retention) (*PruneResult, error) {
	if r.Versions < 0 || r.Age < 0 {
		return nil, fmt.Errorf("%w: the retention limits must not be negative: Versions is %d and Age is %s", fs.ErrInvalid, r.Versions, r.Age)
	}
	s, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	dropped, err := s.prune(r)
	return &PruneResult{Dropped: append([]int{}, dropped...)}, err
}

// prune must be the session's last read. It does nothing if r has no limit.
func (s *session) prune(r Retention) (dropped []int, _ error) {
	if r == (Retention{}) {
		return nil, nil
	}
	limits := store.Retention{Versions: r.Versions, RecordPrefix: formatRunPrefix}
	if r.Age > 0 {
		limits.Oldest = time.Now().Add(-r.Age)
	}
	return s.store.Prune(s.job, limits)
}

// getRetention returns the limits that a project's template sets.
func getRetention(p *build.Project) (r Retention) {
	if p.Retention != nil {
		r.Versions, r.Age = p.Retention.GetLimits()
	}
	return r
}

// pruneInterval is how often a service applies its template's retention.
const pruneInterval = time.Second

// pruneVersions applies the template's retention until ctx ends.
func (s *Service) pruneVersions(ctx context.Context) {
	var projects build.ProjectCache
	for failureCount := 0; ; {
		delay := pruneInterval
		if failureCount > 0 {
			delay += daemon.ComputeBackoff(failureCount)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		if err := s.workspace.applyRetention(ctx, &projects); err == nil {
			failureCount = 0
		} else if failureCount++; ctx.Err() == nil {
			s.options.Logger.Warn("retention failed", "error", err.Error())
		}
	}
}

// applyRetention prunes by the template of the latest version, which another process may have deployed.
func (w *Workspace) applyRetention(ctx context.Context, projects *build.ProjectCache) error {
	s, latest, err := w.openAt(ctx, head)
	if err != nil {
		return err
	}
	defer s.close()
	_, err = s.prune(getRetention(projects.Restore(latest, w.dir)))
	return err
}
