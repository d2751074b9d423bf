package build

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/workspaces/internal/catalog"
)

// annotateZones returns schema, which is that of s or of its @prev, with the source zone of each timestamp.
// Stored schemas have no annotations, so in a template that needs them every pipeline is compiled, even one that is reused.
func (b *Build) annotateZones(s *Node, schema column.Schema) column.Schema {
	switch {
	case !b.project.HasAmbiguousZones || s == nil:
		return schema
	case s.Source:
		return schema.WithZone(s.Decl.Source.AmbiguousZone())
	case s.plan != nil:
		return schema.WithZonesOf(s.plan.Schema())
	}
	return schema
}

// NewQueryEnv returns what a condition on a stream of snap is compiled with: the
// stream's schema, and the vars and time zones of p, which is snap's template.
func NewQueryEnv(job *parallel.Job, p *Project, snap *catalog.Snapshot, stream *catalog.Stream) (column.Schema, pipeline.Env) {
	schema := stream.Schema
	if p.HasAmbiguousZones {
		b := New(job, p, Options{Head: snap})
		defer b.Close()
		b.typePipelines(b.pipelines)
		schema = b.annotateZones(b.nodes[stream.Name], schema)
	}
	return schema, p.newQueryEnv()
}

func (p *Project) newQueryEnv() pipeline.Env {
	return pipeline.Env{Vars: p.Vars, Now: p.Now, Zone: p.Timezone.Text}
}
