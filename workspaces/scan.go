package workspaces

import (
	"encoding"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"edk/internal/column"
	"edk/internal/text"
)

// Scan yields each row as a T, stopping after the first error.
//
// T is a struct whose exported fields each name a field of the stream, by an
// `edk:"name"` tag or by their own name with letter case, spaces and
// underscores ignored. `edk:",key"` takes the row's key and `edk:"-"` nothing.
// For a plain value, or rows of one field, T may instead be the value's type.
//
// A value fits the Go type of its kind, a string, or an
// encoding.TextUnmarshaler. A null needs a pointer, slice or map.
func Scan[T any](r *Rows) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		for b, err := range r.Batches() {
			var set setter
			if err == nil {
				set, err = rowSetter(reflect.TypeFor[T](), r.Schema, b)
			}
			if err != nil {
				yield(zero, err)
				return
			}
			rows := make([]T, b.Len)
			for i := range rows {
				err := set(reflect.ValueOf(&rows[i]).Elem(), i)
				if !yield(rows[i], err) || err != nil {
					return
				}
			}
		}
	}
}

// A setter stores row i of the vector that it was made for.
type setter func(to reflect.Value, i int) error

func rowSetter(t reflect.Type, s Schema, b *Batch) (setter, error) {
	if len(s.Fields) == 1 && (s.Plain() || t.Kind() != reflect.Struct || readsText(t)) {
		v, err := b.Fields[0].Vector()
		if err != nil {
			return nil, err
		}
		return newSetter(t, v)
	}
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("rows of %d fields need a struct, not %s", len(s.Fields), t)
	}
	return structSetter(t, s.Fields, b)
}

// structSetter loads only the columns that t asks for.
func structSetter(t reflect.Type, fields []column.Field, b *Batch) (setter, error) {
	var targets []reflect.StructField
	var setters []setter
	for f := range t.Fields() {
		if !f.IsExported() || f.Tag.Get("edk") == "-" {
			continue
		}
		v, err := vectorFor(f, fields, b)
		if err != nil {
			return nil, err
		}
		set, err := newSetter(f.Type, v)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		targets, setters = append(targets, f), append(setters, set)
	}
	return func(to reflect.Value, i int) error {
		for k, set := range setters {
			if err := set(to.Field(targets[k].Index[0]), i); err != nil {
				return fmt.Errorf("%s: %w", targets[k].Name, err)
			}
		}
		return nil
	}, nil
}

func vectorFor(f reflect.StructField, fields []column.Field, b *Batch) (*column.Vector, error) {
	name := f.Tag.Get("edk")
	if name == ",key" && len(b.Key) > 0 {
		parts, err := column.Vectors(b.Key)
		if err != nil {
			return nil, err
		}
		return text.Tuple(parts), nil
	}
	at := column.Lookup(fields, name)
	if name == "" {
		name = f.Name
		bare := strings.NewReplacer(" ", "", "_", "").Replace
		if at = column.Lookup(fields, name); at < 0 {
			matches := func(g column.Field) bool { return strings.EqualFold(bare(g.Name), bare(name)) }
			at = slices.IndexFunc(fields, matches)
			if next := slices.IndexFunc(fields[at+1:], matches); next >= 0 {
				return nil, newErrorf("the struct field %s matches both %q and %q", name, fields[at].Name, fields[at+1+next].Name).
					Hintf("choose one with the tag `edk:%q`", fields[at].Name)
			}
		}
	}
	if at < 0 {
		return nil, notFoundErrorf("there is no field %q", name).Suggest(name, column.Names(fields))
	}
	return b.Fields[at].Vector()
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// newSetter adds the handling of nulls to valueSetter.
func newSetter(t reflect.Type, v *column.Vector) (setter, error) {
	pointer := t.Kind() == reflect.Pointer
	nullable := pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	if pointer {
		t = t.Elem()
	}
	set, err := valueSetter(t, v)
	if err != nil && v.Type.Kind != column.Null {
		return nil, err
	}
	return func(to reflect.Value, i int) error {
		switch {
		case v.IsNull(i) && nullable:
			return nil
		case v.IsNull(i):
			return fmt.Errorf("a null does not fit %s; use *%[1]s", t)
		case pointer:
			to.Set(reflect.New(t))
			to = to.Elem()
		}
		return set(to, i)
	}, nil
}

func valueSetter(t reflect.Type, v *column.Vector) (setter, error) {
	kind, sample := v.Type.Kind, reflect.Zero(t)
	switch {
	case t == reflect.TypeFor[time.Time]() && (kind == column.Date || kind == column.Timestamp):
		return func(to reflect.Value, i int) error { to.Set(reflect.ValueOf(text.Time(v, i))); return nil }, nil
	case readsText(t):
		return func(to reflect.Value, i int) error {
			return to.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(text.Append(nil, v, i))
		}, nil
	case t.Kind() == reflect.String:
		var buffer []byte
		return func(to reflect.Value, i int) error {
			buffer = text.Append(buffer[:0], v, i)
			to.SetString(string(buffer))
			return nil
		}, nil
	case t.Kind() == reflect.Bool && kind == column.Bool:
		return func(to reflect.Value, i int) error { to.SetBool(v.True(i)); return nil }, nil
	case sample.CanInt() && kind == column.Int, t == reflect.TypeFor[time.Duration]() && kind == column.Duration:
		return func(to reflect.Value, i int) error {
			if to.OverflowInt(v.Ints[i]) {
				return fmt.Errorf("%d does not fit %s", v.Ints[i], t)
			}
			to.SetInt(v.Ints[i])
			return nil
		}, nil
	case t.Kind() == reflect.Float64 && kind.Numeric():
		return func(to reflect.Value, i int) error {
			f := v.Float(i)
			if kind == column.Int && (f >= 1<<63 || int64(f) != v.Ints[i]) {
				return fmt.Errorf("%d does not fit %s exactly; use int64", v.Ints[i], t)
			}
			to.SetFloat(f)
			return nil
		}, nil
	case t == reflect.TypeFor[[]byte]() && kind == column.Bytes:
		return func(to reflect.Value, i int) error { to.SetBytes(append([]byte{}, v.Text(i)...)); return nil }, nil
	case t.Kind() == reflect.Slice && kind == column.List:
		return listSetter(t, v)
	case t.Kind() == reflect.Map && kind == column.Map:
		return mapSetter(t, v)
	case t.Kind() == reflect.Struct && kind == column.Struct:
		return structSetter(t, v.Type.Fields, &Batch{Len: v.Len, Fields: column.Columns(v.Children...)})
	}
	return nil, fmt.Errorf("a value of type %s does not fit %s", v.Type, t)
}

func listSetter(t reflect.Type, v *column.Vector) (setter, error) {
	set, err := newSetter(t.Elem(), v.Children[0])
	return func(to reflect.Value, i int) error {
		first, end := v.Range(i)
		to.Set(reflect.MakeSlice(t, end-first, end-first))
		for k := first; k < end; k++ {
			if err := set(to.Index(k-first), k); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func mapSetter(t reflect.Type, v *column.Vector) (setter, error) {
	setKey, err := newSetter(t.Key(), v.Children[0])
	if err != nil {
		return nil, err
	}
	setValue, err := newSetter(t.Elem(), v.Children[1])
	return func(to reflect.Value, i int) error {
		to.Set(reflect.MakeMap(t))
		for k, end := v.Range(i); k < end; k++ {
			key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			if err := setKey(key, k); err != nil {
				return err
			}
			if err := setValue(value, k); err != nil {
				return err
			}
			to.SetMapIndex(key, value)
		}
		return nil
	}, err
}
