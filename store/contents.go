package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"edk/store/internal/pack"
)

// Contents is what a version holds.
type Contents struct {
	Tables map[string]Ref
	// Meta is the committer's own. An entry equal to one of the version before is
	// stored once. It must hold no Ref, since importing a version changes them.
	Meta map[string][]byte
}

// A contentsNode is a node of the hash trie that maps a version's names to blocks. Versions share the nodes that no
// change has touched. A node has either entries or children. In format 1 the root has every entry.
type contentsNode struct {
	Tables   map[string]Ref `json:"tables,omitempty"`
	Meta     map[string]Ref `json:"meta,omitempty"`
	Children []Ref          `json:"children,omitempty"` // the zero Ref is an empty node
}

const (
	maxLeafEntries = 32
	childIndexBits = 3
	maxTrieDepth   = 64 / childIndexBits
)

func getChildIndex(name string, depth int) int {
	return int(xxh3.HashString(name) >> (depth * childIndexBits) % (1 << childIndexBits))
}

// Contents returns what v holds: nothing, if its Number is 0.
func (s *Store) Contents(v Version) (Contents, error) {
	stored, err := readContents(s.blocks, v)
	if err != nil {
		return Contents{}, err
	}
	meta, err := mapValues(stored.Meta, s.blocks.Read)
	return Contents{stored.Tables, meta}, err
}

// readContents returns every entry of v in one node.
func readContents(blocks *pack.Reader, v Version) (contentsNode, error) {
	all := newLeaf()
	for pending := []Ref{v.Root}; len(pending) > 0; pending = pending[1:] {
		node, err := readContentsNode(blocks, pending[0])
		if err != nil {
			return contentsNode{}, err
		}
		maps.Copy(all.Tables, node.Tables)
		maps.Copy(all.Meta, node.Meta)
		pending = append(pending, node.Children...)
	}
	return all, nil
}

func readContentsNode(blocks *pack.Reader, ref Ref) (node contentsNode, err error) {
	if ref == (Ref{}) {
		return node, nil
	}
	if err = blocks.ReadJSON(ref, &node); err == nil && node.Children != nil && len(node.Children) != 1<<childIndexBits {
		err = blocks.CorruptionError(ref, "is malformed")
	}
	return node, err
}

// A contentsWriter applies a change to a trie.
type contentsWriter struct {
	packs     *pack.Writer
	changed   Contents
	isRemoved map[string]bool
}

// writeContents returns the root of the trie at root after a change.
func writeContents(packs *pack.Writer, root Ref, changed Contents, removed []string) (Ref, error) {
	for name, ref := range changed.Tables {
		if !ref.IsPersistent() {
			return Ref{}, fmt.Errorf("table %q is not in this workspace", name)
		}
	}
	isRemoved := map[string]bool{}
	for name := range changed.Tables {
		isRemoved[name] = false
	}
	for name := range changed.Meta {
		isRemoved[name] = false
	}
	for _, name := range removed {
		isRemoved[name] = true
	}
	w := contentsWriter{packs, changed, isRemoved}
	return w.updateNode(root, slices.Sorted(maps.Keys(isRemoved)), 0)
}

func (w contentsWriter) updateNode(ref Ref, names []string, depth int) (Ref, error) {
	if len(names) == 0 {
		return ref, nil
	}
	node, err := readContentsNode(w.packs.Reader, ref)
	if err != nil {
		return Ref{}, err
	}
	w.packs.IndexBlocks([]Ref{ref}) // an unchanged node is not stored again
	if node.Children == nil {
		if node, err = w.updateLeaf(node, names); err != nil {
			return Ref{}, err
		}
		return w.writeLeaf(node, depth)
	}
	var namesByChild [1 << childIndexBits][]string
	for _, name := range names {
		child := getChildIndex(name, depth)
		namesByChild[child] = append(namesByChild[child], name)
	}
	for child, names := range namesByChild {
		if node.Children[child], err = w.updateNode(node.Children[child], names, depth+1); err != nil {
			return Ref{}, err
		}
	}
	return w.packs.AddJSON(node)
}

func newLeaf() contentsNode { return contentsNode{Tables: map[string]Ref{}, Meta: map[string]Ref{}} }

func (w contentsWriter) updateLeaf(old contentsNode, names []string) (leaf contentsNode, err error) {
	leaf = newLeaf()
	maps.Copy(leaf.Tables, old.Tables)
	maps.Copy(leaf.Meta, old.Meta)
	for _, name := range names {
		if w.isRemoved[name] {
			delete(leaf.Tables, name)
			delete(leaf.Meta, name)
		}
		if table, ok := w.changed.Tables[name]; ok {
			leaf.Tables[name] = table
		}
		if data, ok := w.changed.Meta[name]; ok {
			w.packs.IndexBlocks([]Ref{old.Meta[name]})
			if leaf.Meta[name], err = w.packs.Add(data); err != nil {
				return leaf, err
			}
		}
	}
	return leaf, nil
}

// writeLeaf stores a node of entries, as a subtree if it has too many.
func (w contentsWriter) writeLeaf(leaf contentsNode, depth int) (_ Ref, err error) {
	switch count := len(leaf.Tables) + len(leaf.Meta); {
	case count == 0:
		return Ref{}, nil
	case count <= maxLeafEntries || depth == maxTrieDepth:
		return w.packs.AddJSON(leaf)
	}
	var leaves [1 << childIndexBits]contentsNode
	for child := range leaves {
		leaves[child] = newLeaf()
	}
	for name, ref := range leaf.Tables {
		leaves[getChildIndex(name, depth)].Tables[name] = ref
	}
	for name, ref := range leaf.Meta {
		leaves[getChildIndex(name, depth)].Meta[name] = ref
	}
	parent := contentsNode{Children: make([]Ref, len(leaves))}
	for child, leaf := range leaves {
		if parent.Children[child], err = w.writeLeaf(leaf, depth+1); err != nil {
			return Ref{}, err
		}
	}
	return w.packs.AddJSON(parent)
}
