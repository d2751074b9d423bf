package build

import (
	"fmt"
	"maps"
	"slices"

	"edk/internal/diag"
	"edk/pipeline"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// Preview computes the stream called name and only its transitive inputs. If stages
// is not nil, a pipeline is truncated to that many stages.
func (b *Build) Preview(name string, stages *int) (*catalog.Stream, *store.Table, error) {
	s, err := b.findComputed(name)
	if err != nil {
		return nil, nil, err
	}
	switch ref := s.Decl; {
	case stages == nil || ref.Source != nil && *stages == 0:
	case ref.Source != nil:
		return nil, nil, fmt.Errorf("%s is a source, which has no stages", s.Qualified())
	case *stages < 0 || *stages > len(ref.Pipeline.Stages):
		return nil, nil, fmt.Errorf("%s has no stage %d; choose from 0 to %d", s.Qualified(), *stages, len(ref.Pipeline.Stages))
	default:
		truncated := *ref.Pipeline
		truncated.Stages = truncated.Stages[:*stages]
		b.bindPipeline(s, &truncated)
	}
	pipelines, err := b.prepareUpstream(s)
	if err == nil {
		err = b.RunPipelines(pipelines)
	}
	if err != nil {
		return nil, nil, err
	}
	table, err := b.Table(s.Rows)
	return &s.Stream, table, err
}

// Explain returns the optimized plan of the pipeline called name. With analyze,
// it computes the pipeline's inputs and runs the plan for its metrics.
func (b *Build) Explain(name string, analyze bool) (*pipeline.Explanation, error) {
	s, err := b.findComputed(name)
	if err != nil {
		return nil, err
	}
	if s.Source {
		return nil, fmt.Errorf("%s is a source, which has no plan", s.Qualified())
	}
	pipelines, err := b.prepareUpstream(s)
	if err == nil {
		err = b.compile(s)
	}
	if err != nil {
		return nil, err
	}
	if !analyze {
		return s.plan.Explain(b.listRowCounts(s)), nil
	}
	if err := b.RunPipelines(slices.DeleteFunc(pipelines, func(n *Node) bool { return n == s })); err != nil {
		return nil, err
	}
	tables, err := b.openInputs(s)
	if err != nil {
		return nil, err
	}
	history, err := b.openHistory(b.job, s)
	if err != nil {
		return nil, err
	}
	if history != nil {
		tables[pipeline.HistoryStream] = history.Table
	}
	job, err := b.withPrograms(b.job, s, nil)
	if err != nil {
		return nil, err
	}
	return s.plan.Analyze(job, tables)
}

// listRowCounts returns the row count of each input of s that has been read or stored.
func (b *Build) listRowCounts(s *Node) map[string]int {
	rowCounts := map[string]int{}
	for name, ref := range s.Reads {
		if input := b.nodes[ref.Name]; input.Rows != (store.Ref{}) {
			rowCounts[name] = input.RowCount
		}
	}
	return rowCounts
}

func (b *Build) findComputed(name string) (*Node, error) {
	ref, err := b.project.Resolve(template.Name{Text: name})
	if err != nil {
		return nil, err
	}
	if ref.Prev {
		return nil, diag.Errorf(diag.Pos{}, "%s is stored, not computed", name).Hintf("read it with stream get --prev")
	}
	return b.nodes[ref.Name], nil
}

// prepareUpstream reads the sources that s depends on, and returns the pipelines that it does, typed.
func (b *Build) prepareUpstream(s *Node) ([]*Node, error) {
	required := b.FindUpstream([]*Node{s}, nil)
	sources, pipelines := filterNodes(b.sources, required), filterNodes(b.pipelines, required)
	if len(b.Head.Pins) > 0 && slices.ContainsFunc(pipelines, (*Node).readsPrev) {
		sources = b.sources // a change to any of them advances @prev
	}
	b.Schedule(sources, b.ReadSource)
	b.pinPrev()
	b.typePipelines(pipelines)
	return pipelines, b.Err()
}

func (s *Node) readsPrev() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Reads)), func(ref template.Ref) bool { return ref.Prev })
}
