package workspaces

import (
	"fmt"
	"strings"

	"edk/template"
	"edk/workspaces/internal/build"
)

// A Graph is a template's lineage.
type Graph struct {
	Nodes []Node `json:"nodes"` // each after those that it reads
	Edges []Edge `json:"edges"`
}

// A Node is a source, pipeline or sink.
type Node struct {
	ID          string `json:"id"` // Writable.NAME, Pipeline.NAME or Sink.NAME
	Name        string `json:"name"`
	Kind        string `json:"kind"` // source, pipeline or sink
	Description string `json:"description,omitempty"`
}

// An Edge says that the node with the id To reads the one with the id From.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	Prev bool   `json:"prev,omitempty"` // it reads From@prev
}

func buildGraph(p *build.Project) (*Graph, error) {
	g := &Graph{Nodes: []Node{}, Edges: []Edge{}}
	add := func(id, kind string, d template.Decl, reads ...template.Ref) {
		g.Nodes = append(g.Nodes, Node{id, d.Name.Text, kind, d.Description})
		for _, ref := range reads {
			g.Edges = append(g.Edges, Edge{ref.Qualified(), id, ref.Prev})
		}
	}
	for _, s := range p.Sources {
		add(template.Ref{Name: s.Name.Text, Source: s}.Qualified(), "source", s.Decl)
	}
	for _, pl := range p.Ordered {
		add(template.Ref{Name: pl.Name.Text, Pipeline: pl}.Qualified(), "pipeline", pl.Decl, p.Inputs(pl)...)
	}
	for _, s := range p.Sinks {
		from, err := p.Resolve(s.From)
		if err != nil {
			return nil, err
		}
		add("Sink."+s.Name.Text, "sink", s.Decl, from)
	}
	return g, nil
}

// Mermaid draws the graph as a Mermaid flowchart.
func (g *Graph) Mermaid() string {
	escape := strings.NewReplacer("#", "#35;", `"`, "#quot;", "<", "#lt;", ">", "#gt;", "&", "#amp;", "`", "#96;", "%", "#37;", "\n", " ", "\r", " ")
	shapes := map[string]string{"source": `[("%s")]`, "pipeline": `["%s"]`, "sink": `[/"%s"/]`}
	return "flowchart LR\n" + g.draw(shapes, escape, "  n%d --> n%d\n", "  n%d -. prev .-> n%d\n")
}

// DOT draws the graph for Graphviz.
func (g *Graph) DOT() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`, "\r", "")
	shapes := map[string]string{
		"source": ` [label="%s", shape=cylinder];`, "pipeline": ` [label="%s", shape=box];`, "sink": ` [label="%s", shape=note];`,
	}
	return "digraph lineage {\n  rankdir=LR;\n" +
		g.draw(shapes, escape, "  n%d -> n%d;\n", "  n%d -> n%d [style=dashed, label=\"prev\"];\n") + "}\n"
}

// draw numbers the nodes, so that names appear only as escaped labels.
func (g *Graph) draw(shapes map[string]string, escape *strings.Replacer, edge, prevEdge string) string {
	var out strings.Builder
	number := map[string]int{}
	for i, n := range g.Nodes {
		number[n.ID] = i
		fmt.Fprintf(&out, "  n%d%s\n", i, fmt.Sprintf(shapes[n.Kind], escape.Replace(n.Name)))
	}
	for _, e := range g.Edges {
		layout := edge
		if e.Prev {
			layout = prevEdge
		}
		fmt.Fprintf(&out, layout, number[e.From], number[e.To])
	}
	return out.String()
}
