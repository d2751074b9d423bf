package column

import "edk/internal/decimal"

// AppendNull adds a null.
func (v *Vector) AppendNull() {
	v.Nulls.Set(v.Len)
	switch v.Type.Kind {
	case Double:
		v.AppendDouble(0)
	case Decimal:
		v.AppendDecimal(decimal.Int{})
	case String, Bytes:
		v.EndText()
	case List, Map:
		v.EndNested()
	case Struct:
		for _, c := range v.Children {
			c.AppendNull()
		}
		v.EndNested()
	default:
		v.AppendTime(0, 0)
	}
}

// AppendInt adds an int, date or duration.
func (v *Vector) AppendInt(n int64) {
	v.Ints = append(v.Ints, n)
	v.Len++
}

// AppendBool adds a bool.
func (v *Vector) AppendBool(b bool) {
	if b {
		v.AppendInt(1)
	} else {
		v.AppendInt(0)
	}
}

// AppendTime adds a timestamp.
func (v *Vector) AppendTime(micros int64, nanos int16) {
	if nanos != 0 && v.Nanos == nil {
		v.Nanos = make([]int16, v.Len, max(cap(v.Ints), v.Len+1))
	}
	if v.Nanos != nil {
		v.Nanos = append(v.Nanos, nanos)
	}
	v.AppendInt(micros)
}

// AppendDouble adds a double.
func (v *Vector) AppendDouble(f float64) {
	v.Doubles = append(v.Doubles, f)
	v.Len++
}

// AppendDecimal adds a decimal at the vector's scale.
func (v *Vector) AppendDecimal(d decimal.Int) {
	v.Decimals = append(v.Decimals, d)
	v.Len++
}

// AppendText adds a string or bytes value.
func (v *Vector) AppendText(b []byte) {
	v.Bytes = append(v.Bytes, b...)
	v.EndText()
}

// AppendString is AppendText for a string.
func (v *Vector) AppendString(s string) {
	v.Bytes = append(v.Bytes, s...)
	v.EndText()
}

// EndText adds the value made of what was appended to Bytes since the last row.
func (v *Vector) EndText() {
	v.Offsets = append(v.Offsets, toOffset(len(v.Bytes)))
	v.Len++
}

// EndNested adds the list, map or struct made of what was appended to the
// children since the last row.
func (v *Vector) EndNested() {
	if v.Type.Kind != Struct {
		v.Offsets = append(v.Offsets, toOffset(v.Children[0].Len))
	}
	v.Len++
}

// toOffset converts n to a 32-bit offset. Operators spill long before a vector is this large, so the panic is
// only a final guard against overflow.
func toOffset(n int) uint32 {
	if uint64(n) >= 1<<32 {
		panic("column offset overflow: one column holds more than 4 GB in memory")
	}
	return uint32(n)
}

// AppendFrom adds row i of src, which has v's type.
func (v *Vector) AppendFrom(src *Vector, i int) {
	if src.IsNull(i) {
		v.AppendNull()
		return
	}
	switch v.Type.Kind {
	case Double:
		v.AppendDouble(src.Doubles[i])
	case Decimal:
		v.AppendDecimal(src.Decimals[i])
	case String, Bytes:
		v.AppendText(src.Text(i))
	case List, Map, Struct:
		from, to := src.childRows(i)
		for c, child := range v.Children {
			for j := from; j < to; j++ {
				child.AppendFrom(src.Children[c], j)
			}
		}
		v.EndNested()
	default:
		v.AppendTime(src.Ints[i], src.Nano(i))
	}
}

func (v *Vector) childRows(i int) (from, to int) {
	if v.Type.Kind == Struct {
		return i, i + 1
	}
	return v.Range(i)
}
