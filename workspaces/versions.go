package workspaces

import (
	"context"
	"fmt"
	"slices"
	"time"

	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

// A Version is one committed state of a workspace.
type Version struct {
	Number  int       `json:"version"`
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
	Tags    []string  `json:"tags"`
	Changed []string  `json:"changed"` // the streams that it added, changed or dropped
	// Now is the timestamp of the deploy or write that made the version: CommitOptions.Now, or its start time.
	Now time.Time `json:"now,omitzero"`
}

// Head returns the latest version's number, or 0. It is cheap enough to poll.
func (w *Workspace) Head(ctx context.Context) (int, error) {
	s, err := w.open(ctx)
	if err != nil {
		return 0, err
	}
	defer s.close()
	v, err := s.store.Latest()
	return v.Number, err
}

// Log lists the versions, newest first. A limit of 0 is none.
func (w *Workspace) Log(ctx context.Context, limit int) ([]Version, error) {
	s, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	versions, err := s.store.Versions()
	if limit > 0 {
		versions = versions[max(len(versions)-limit, 0):]
	}
	log := make([]Version, 0, len(versions))
	for _, v := range slices.Backward(versions) {
		summary := catalog.ParseSummary(v)
		log = append(log, Version{v.Number, v.Time, v.Message, append([]string{}, v.Tags...), summary.Changed, summary.Now})
	}
	return log, err
}

// Rollback commits a new version with the contents and template of an old one.
func (w *Workspace) Rollback(ctx context.Context, ref string, o CommitOptions) (*Result, error) {
	return w.transact(ctx, false, o, func(t *transaction) (*Result, error) {
		old, err := t.snapshot(ref)
		if err != nil {
			return nil, err
		}
		if old.Version.Number == 0 {
			return nil, t.newUndeployedError()
		}
		t.allowLoss = true // the columns of table sinks go back with their streams
		draft := catalog.NewDraft(t.head, old)
		draft.DetectUnchanged(t.job, t.writer, t.head)
		return t.commit(draft, build.Restore(old, w.dir), fmt.Sprintf("rollback to %d", old.Version.Number), []Task{})
	})
}

// Promote makes w's latest version the next of target, recomputing nothing. Of
// the options it uses all but Full; Confirm is asked only about the columns of table sinks.
func (w *Workspace) Promote(ctx context.Context, target *Workspace, o DeployOptions) (*Result, error) {
	if target.Path() == w.Path() {
		return nil, newErrorf("the workspace %q cannot be promoted to itself", w.Name).Hintf("name the target as the argument, and the origin with -w")
	}
	s, next, err := w.openAt(ctx, head)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if next.Version.Number == 0 {
		return nil, s.newUndeployedError()
	}
	return target.transact(ctx, o.Create, o.CommitOptions, func(t *transaction) (*Result, error) {
		if err := build.CheckOverwrite(t.head, o.Overwrite); err != nil {
			return nil, err
		}
		from, to := build.Latest{Snapshot: next, Name: w.Name, Store: s.store}, build.Latest{Snapshot: t.head, Name: target.Name, Store: t.store}
		records, err := build.CheckPromotion(t.job, from, to, o.Overwrite)
		if err != nil {
			return nil, err
		}
		if err := build.CheckHistoryPromotion(t.job, from, to, o.Overwrite); err != nil {
			return nil, err
		}
		origin := build.Restore(next, w.dir)
		project, err := build.RetargetSinks(next, t.head, target.dir, o.SinkVars)
		if err != nil {
			return nil, err
		}
		sinks := t.newSinkWriter(project)
		if err := sinks.CheckPromotion(origin, w.Name); err != nil {
			return nil, err
		}
		if err := t.confirmLosses(o.Confirm, sinks.FindLosses(next)); err != nil {
			return nil, err
		}
		draft := catalog.NewDraft(t.head, next)
		if draft.Changes {
			if err := draft.Import(t.job, t.writer, s.store); err != nil {
				return nil, err
			}
			draft.DetectUnchanged(t.job, t.writer, t.head)
		}
		return t.commit(draft, project, fmt.Sprintf("promote version %d of %s", next.Version.Number, w.Name), []Task{}, records...)
	})
}

// Tag names a version, which gc then keeps, and returns its number. A tag is never moved.
func (w *Workspace) Tag(ctx context.Context, name, ref string) (number int, err error) {
	if err := checkTag(name); err != nil {
		return 0, err
	}
	_, err = w.transact(ctx, false, CommitOptions{}, func(t *transaction) (*Result, error) {
		v, err := t.resolve(ref)
		if number = v.Number; err != nil {
			return nil, err
		}
		if number == 0 {
			return nil, t.newUndeployedError()
		}
		if taken, err := t.resolve(name); err == nil && taken.Number != number {
			return nil, newErrorf("the tag %q already names version %d", name, taken.Number).Hintf("remove it first with workspace tag --delete %s", name)
		}
		return nil, t.writer.Tag(name, number)
	})
	return number, err
}

// Untag removes a tag.
func (w *Workspace) Untag(ctx context.Context, name string) error {
	if err := checkTag(name); err != nil {
		return err
	}
	_, err := w.transact(ctx, false, CommitOptions{}, func(t *transaction) (*Result, error) {
		if _, err := t.resolve(name); err != nil {
			return nil, err
		}
		return nil, t.writer.Tag(name, 0)
	})
	return err
}
