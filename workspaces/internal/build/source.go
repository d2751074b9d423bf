package build

import (
	"errors"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/source"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// NewKeying returns the key options of source s. locate formats the origin of a row for messages.
func (p *Project) NewKeying(s *template.Source, locate func(int64) string) pipeline.Keying {
	return pipeline.Keying{
		Source: s.Name.Text, Key: s.Key, OnDuplicate: s.OnDuplicate, DeleteWhen: s.DeleteWhen, Vars: p.Vars, Locate: locate,
		Zone: s.DefaultZone, SourceZone: s.AmbiguousZone(),
	}
}

// InferSchema finds a source's types without keeping its rows.
func (p *Project) InferSchema(job *parallel.Job, s *template.Source) (schema column.Schema, err error) {
	if s.Inline != nil { // its repeated keys are diagnostics of the template
		err = p.KeyInline(job, s, s.Inline, func(keyed column.Schema, rows column.BatchStream) error {
			schema = keyed
			_, err := column.Collect(job, keyed, rows)
			return err
		})
		return schema, err
	}
	if s.Workspace.Given() {
		return p.readUpstreamSchema(job, s)
	}
	rows, err := source.Describe(job, p.Spec(s))
	if err != nil {
		return schema, err
	}
	keying := p.NewKeying(s, nil)
	keying.Key = rows.Key
	return pipeline.KeySchema(keying, rows.Fields)
}

// KeyInline calls use with the rows of in, keyed as source s declares.
func (p *Project) KeyInline(job *parallel.Job, s *template.Source, in *template.Inline, use func(column.Schema, column.BatchStream) error) error {
	if !in.Schema.Positional {
		return use(in.Schema, column.NewStream(in.Rows))
	}
	return pipeline.Key(job, p.NewKeying(s, in.Locate), in.Schema.Fields, column.NewStream(in.Rows), use)
}

// ReadSource brings source s up to date with the template, keeping its written rows.
func (b *Build) ReadSource(job *parallel.Job, s *Node) (err error) {
	decl := s.Decl.Source
	defer func() { err = WrapStreamError(err, "source", decl.Name) }()
	// An unchanged declaration reads the vars that it read before.
	definition := decl.Definition()
	s.DefinitionHash = b.project.hashDefinition(definition, s.Vars)
	isRedefined := s.old == nil || s.old.DefinitionHash != s.DefinitionHash
	previous, err := b.loadPrevious(s, isRedefined)
	if err != nil {
		return err
	}
	base, checkpoint, err := b.readBase(job, s, previous)
	if err != nil {
		return err
	}
	if decl.RejectsOf == nil {
		if err := b.checkReload(job, s, base); err != nil {
			return err
		}
	}
	if isRedefined {
		if s.Vars, err = pipeline.KeyVars(b.project.NewKeying(decl, nil), base.table.Schema().Fields); err != nil {
			return err
		}
		s.DefinitionHash = b.project.hashDefinition(definition, s.Vars)
	}
	switch {
	case s.HasWrites() && (isRedefined || !base.unchanged):
		if err := b.mergeWrites(job, s, base.table); err != nil {
			return err
		}
	case base.unchanged:
		s.task.Action = Reused
	default:
		s.accept(base, base.action())
		s.markAsBase()
	}
	if b.Full {
		s.task.Action, s.task.Counts = Rebuilt, Counts{}
	}
	if s.task.Action == Rebuilt && s.old != nil && s.task.Reason == "" {
		s.task.Reason = b.explainSourceRebuild(s)
	}
	s.saveCheckpoint(previous, checkpoint)
	if decl.RejectsOf != nil {
		return b.checkRejects(job, s)
	}
	return nil
}

func (b *Build) explainSourceRebuild(s *Node) string {
	switch {
	case b.Full:
		return "--full reuses nothing"
	case !s.Schema.Equal(s.old.Schema):
		return "its fields or types have changed"
	}
	return "too many rows have changed for an update"
}

// markAsBase records that the rows of source s are those that the template declares, with no writes.
func (s *Node) markAsBase() {
	s.BaseContentID, s.BaseRows = s.ContentID, s.Rows
	if s.Schema.Positional {
		s.NextPosition = max(s.NextPosition, int64(s.RowCount))
	}
}

// readBase reads the rows that the template declares for s, as a diff from its old base
// rows. The checkpoint is nil if there is none to save.
func (b *Build) readBase(job *parallel.Job, s *Node, previous source.Previous) (r tableDiff, checkpoint *source.Checkpoint, err error) {
	if s.Decl.Source.Workspace.Given() {
		return b.readWorkspace(job, s, previous)
	}
	decl, spec := s.Decl.Source, b.project.Spec(s.Decl.Source)
	if decl.RejectsOf != nil {
		r, err = b.readRejects(job, s)
		return r, nil, err
	}
	spec.Session, spec.Previous, spec.DownloadDir = &b.session, previous, b.getDownloadDir(decl)
	if decl.Rejects != nil || decl.Accumulates() {
		spec.CheckRows = b.project.newKeyCheck(job, decl)
	}
	if s.old != nil {
		spec.PreviousFields = s.old.Schema.Fields
	}
	put := func(schema column.Schema, rows column.BatchStream) (err error) {
		r, err = b.putRows(job, s.BaseRows, schema, rows)
		return err
	}
	if decl.Inline != nil {
		if !b.Full && !previous.IsRedefined && !b.Head.IsOutdated() {
			return tableDiff{unchanged: true}, nil, nil
		}
		err = b.project.KeyInline(job, decl, decl.Inline, put)
		return r, nil, err
	}
	var loaded source.Rows
	use := func(rows source.Rows) (err error) {
		job = job.ScaleToWidth(len(rows.Fields)) // put uses it too
		rows.Batches = b.trackProgress(s, rows.Batches)
		keying := b.project.NewKeying(decl, rows.Locate)
		loaded, keying.Key = rows, rows.Key
		s.isContinued = previous.Rows != nil && (rows.IsDelta || decl.Accumulates())
		switch {
		case rows.IsAppended:
			r, err = b.appendFiles(job, s, keying, rows)
		case rows.IsDelta || decl.Accumulates():
			r, err = b.accumulateRows(job, s, previous, keying, rows)
		default:
			err = pipeline.Key(job, keying, rows.Fields, rows.Batches, put)
		}
		if err != nil || decl.Rejects == nil {
			return err
		}
		return b.storeRejects(job, s, rows, s.isContinued || rows.IsAppended)
	}
	err = source.Read(job, spec, use)
	if reason := explainFullRead(err); reason != "" && !decl.IsIncremental() {
		s.task.Reason, spec.Previous = reason, source.Previous{}
		err = source.Read(job, spec, use)
	}
	if errors.Is(err, source.ErrUnchanged) {
		s.isContinued = true
		return tableDiff{unchanged: true}, nil, nil
	}
	if err != nil {
		return r, nil, err
	}
	s.hasMissingFiles = loaded.Files.HasMissingFiles
	s.addMessages("log", loaded.ListMessages())
	s.addMessages("warn", loaded.Files.Warnings)
	return r, loaded.Checkpoint, nil
}

var errDuplicateKey = errors.New("a key in the new files is repeated")

// explainFullRead returns why err, from a read of only the new files, calls for a read of all, or "" if it does not.
func explainFullRead(err error) string {
	switch {
	case errors.Is(err, source.ErrRetyped):
		return "the new files do not fit the inferred types, so every file was read"
	case errors.Is(err, errDuplicateKey): // only a full read can locate both rows
		return "the new files repeat a key, so every file was read"
	}
	return ""
}

// appendFiles adds the rows of the files that an earlier read lacked, in mode replace.
func (b *Build) appendFiles(job *parallel.Job, s *Node, keying pipeline.Keying, rows source.Rows) (r tableDiff, err error) {
	old, err := b.Table(s.BaseRows)
	if err != nil {
		return r, err
	}
	keying.First = int64(old.Len())
	err = pipeline.Key(job, keying, rows.Fields, rows.Batches, func(schema column.Schema, rows column.BatchStream) (err error) {
		if !schema.Equal(old.Schema()) {
			return source.ErrRetyped
		}
		r, err = b.patchRows(job, old, parallel.Map(pairWithExisting(job, old, rows), func(c column.Change) (column.Change, error) {
			c, err := resolveDuplicates(c, keying.OnDuplicate, func(*column.Batch) error { return errDuplicateKey })
			if err != nil {
				return c, err
			}
			return c.Trim()
		}))
		return err
	})
	return r, err
}

// addMessages adds what a source's readers left out to its task, and so to the summary.
func (s *Node) addMessages(level string, messages []string) {
	for _, message := range messages {
		s.task.Messages = append(s.task.Messages, catalog.Message{Level: level, Text: message})
	}
}
