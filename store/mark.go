package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"edk/internal/block"
	"edk/internal/column"
	"edk/store/internal/pack"
)

// A blockRole says how a block refers to others. Deduplication can give one block several.
type blockRole uint8

const (
	leafRole blockRole = 1 << iota
	contentsRole
	tableRole
	chunkListRole
	chunkRefsRole
)

// A marker finds the blocks that versions refer to, directly or not. It reads each block that holds refs once.
type marker struct {
	ctx    context.Context
	blocks pack.BlockSource
	roles  map[Ref]blockRole
	// excluded, if set, has blocks that this marker neither reads nor lists.
	excluded *marker
}

func newMarker(ctx context.Context, blocks pack.BlockSource) *marker {
	return &marker{ctx: ctx, blocks: blocks, roles: map[Ref]blockRole{}}
}

func (m *marker) markVersions(versions []Version) error {
	for _, v := range versions {
		if err := m.mark(v.Root, contentsRole); err != nil {
			return err
		}
	}
	return nil
}

// isMarked reports whether m, which may be nil, has reached a block.
func (m *marker) isMarked(ref Ref) bool { return m != nil && m.roles[ref] != 0 }

// listBlocks returns the marked blocks that are in packs, sorted.
func (m *marker) listBlocks() []Ref {
	refs := slices.DeleteFunc(slices.Collect(maps.Keys(m.roles)), m.excluded.isMarked)
	slices.SortFunc(refs, pack.CompareRefs)
	return refs
}

type roleRef struct {
	ref  Ref
	role blockRole
}

func (m *marker) mark(root Ref, role blockRole) error {
	for pending := []roleRef{{root, role}}; len(pending) > 0; {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if next.ref.IsPersistent() {
			if m.roles[next.ref]&next.role != 0 || m.excluded != nil && m.excluded.roles[next.ref]&next.role != 0 {
				continue
			}
			m.roles[next.ref] |= next.role
		}
		if next.role == leafRole || next.ref == (Ref{}) {
			continue
		}
		if err := context.Cause(m.ctx); err != nil {
			return err
		}
		err := m.blocks.WithBlock(next.ref, func(data []byte) error {
			var ok bool
			if pending, ok = appendReferenced(pending, data, next.role); !ok {
				return m.blocks.CorruptionError(next.ref, "is malformed")
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// appendReferenced appends the refs in a block's data to dst, and reports whether the block is well formed.
func appendReferenced(dst []roleRef, data []byte, role blockRole) (_ []roleRef, ok bool) {
	add := func(role blockRole, refs ...Ref) {
		for _, ref := range refs {
			dst = append(dst, roleRef{ref, role})
		}
	}
	switch role {
	case contentsRole:
		var node contentsNode
		ok = json.Unmarshal(data, &node) == nil
		add(contentsRole, node.Children...)
		add(tableRole, slices.Collect(maps.Values(node.Tables))...)
		add(leafRole, slices.Collect(maps.Values(node.Meta))...)
	case tableRole:
		var table struct {
			Runs []storedRun `json:"runs"`
		}
		ok = json.Unmarshal(data, &table) == nil
		for _, r := range table.Runs {
			add(chunkListRole, r.Ref)
		}
	case chunkListRole:
		var refs []Ref
		refs, ok = pack.ParseRefs(data)
		for i, ref := range refs {
			add([2]blockRole{leafRole, chunkRefsRole}[i%2], ref)
		}
	default:
		chunkRefs, err := block.Decode(column.Bytes.Type(), data)
		ok = err == nil
		for chunk := 0; ok && chunk < chunkRefs.Len; chunk++ {
			var refs []Ref
			refs, ok = pack.ParseRefs(chunkRefs.Text(chunk))
			add(leafRole, refs...)
		}
	}
	return dst, ok
}
