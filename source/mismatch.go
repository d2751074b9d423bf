package source

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/infer"
)

var errSearchDone = errors.New("no further row can change the result")

// DescribeMismatches reads a source again and, for each named field that is a string only because
// of a minority of its cells, returns a message that gives the first such cell and its position.
func DescribeMismatches(job *parallel.Job, spec Spec, names []string) (messages []string) {
	// The caller is explaining another error, which a failure here must not replace.
	_ = Read(job, spec, func(rows Rows) error {
		finders := map[int]*infer.MismatchFinder{}
		for i, f := range rows.Fields {
			if f.Type.Kind == column.String && slices.Contains(names, f.Name) {
				finders[i] = &infer.MismatchFinder{}
			}
		}
		err := parallel.Each(job, rows.Batches, func(b *column.Batch) error { return findMismatches(b, finders) })
		messages = nil
		for _, i := range slices.Sorted(maps.Keys(finders)) {
			if m := finders[i].GetResult(); m != nil {
				messages = append(messages, fmt.Sprintf("%s: field %q is a string because of the value %s", rows.Locate(m.Position), rows.Fields[i].Name, text.Quote([]byte(m.Cell))))
			}
		}
		return err
	})
	return messages
}

func findMismatches(b *column.Batch, finders map[int]*infer.MismatchFinder) error {
	positions, err := b.Key[0].Vector()
	if err != nil {
		return err
	}
	isDone := b.Len > 0
	for i, finder := range finders {
		v, err := b.Fields[i].Vector()
		if err != nil {
			return err
		}
		needsMore := true
		for row := 0; row < v.Len && needsMore; row++ {
			needsMore = v.IsNull(row) || finder.Add(v.Text(row), positions.Ints[row])
		}
		isDone = isDone && !needsMore
	}
	if isDone {
		return errSearchDone
	}
	return nil
}
