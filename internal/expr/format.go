package expr

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edk/internal/kernel"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/text"
)

// A clause is some literal text and then, unless verb is 0, a value.
type clause struct {
	prefix string
	verb   byte
	scale  int
}

func parseFormat(s string) (clauses []clause, err error) {
	const maxPrecision = 100
	prefix := ""
	for {
		literal, rest, found := strings.Cut(s, "%")
		if prefix += literal; !found {
			return append(clauses, clause{prefix: prefix}), nil
		}
		if s, found = strings.CutPrefix(rest, "%"); found {
			clauses, prefix = append(clauses, clause{prefix: prefix + "%"}), ""
			continue
		}
		c := clause{prefix: prefix, scale: 6}
		if digits, ok := strings.CutPrefix(rest, "."); ok {
			rest = strings.TrimLeft(digits, "0123456789")
			if c.scale, err = strconv.Atoi(digits[:len(digits)-len(rest)]); err != nil || c.scale > maxPrecision {
				return nil, fmt.Errorf("in a format, %%. must be followed by a number of places up to %d", maxPrecision)
			}
		}
		if rest == "" || !strings.Contains("sdfeboxX", rest[:1]) {
			return nil, fmt.Errorf("in a format, %% must be followed by one of s d f e b o x X %%, not %s", quote(rest))
		}
		c.verb = rest[0]
		clauses, prefix, s = append(clauses, c), "", rest[1:]
	}
}

func (c clause) check(t column.Type) error {
	var ok bool
	switch k := t.Kind; c.verb {
	case 's':
		ok = true
	case 'd', 'f', 'e':
		ok = k.Numeric()
	case 'b':
		ok = k == column.Int || k == column.Bool
	case 'o':
		ok = k == column.Int
	default:
		ok = k == column.Int || k == column.String || k == column.Bytes
	}
	if !ok && t.Kind != column.Null {
		return fmt.Errorf("%%%c cannot format %s", c.verb, t)
	}
	return nil
}

func compileFormat(c *call) *node {
	values := c.args[1]
	if values.partCount > 0 {
		values = c.compileTuple(values.listParts()) // each keeps its own type
	} else if values.kind() != column.List && !isTuple(values.typ) {
		return nil
	}
	clauses := newParsingCodec("format", parseFormat)
	if s, ok := c.args[0].constantString(); ok {
		if err := checkFormat(s, values.typ); err != nil {
			c.report(c.args[0].offset, err)
		}
	}
	return c.applyKernel(stringType, func(k *kernelContext, args []*column.Vector) {
		formats := newBlockReader(k, clauses, args[0])
		fillBlocks(k, codecOf[stringEnd](), func(out []stringEnd) {
			from := k.row
			for i, format := range formats(len(out)) {
				if k.seekRow(from + i) {
					out[i] = k.format(format, args[1])
				}
			}
		})
	}, c.args[0], values)
}

var errTooFewValues = errors.New("the format has more % clauses than the list has values")

func checkFormat(s string, values column.Type) error {
	clauses, err := parseFormat(s)
	for i, c := range slices.DeleteFunc(clauses, func(c clause) bool { return c.verb == 0 }) {
		if values.Kind == column.List {
			i = 0
		} else if i == len(values.Fields) {
			return errTooFewValues
		}
		if err := c.check(values.Fields[i].Type); err != nil {
			return err
		}
	}
	return err
}

func (k *kernelContext) format(clauses []clause, values *column.Vector) stringEnd {
	out, next := k.out.Bytes, 0
	for _, c := range clauses {
		if out = append(out, c.prefix...); c.verb == 0 {
			continue
		}
		v, row, count := values.Children[min(next, len(values.Children)-1)], k.operandRow(values), len(values.Children)
		if values.Type.Kind == column.List {
			from, to := values.Range(row)
			row, count = from+next, to-from
		}
		if next++; next > count {
			k.fail(errTooFewValues)
			break
		}
		if err := c.check(v.Type); err != nil {
			k.fail(err)
		} else if v.IsNull(row) {
			k.setNull()
		} else if start := len(out); k.err == nil {
			out = c.append(out, v, row)
			k.chargeCost(1, len(out)-start)
		}
	}
	return k.finishString(out)
}

func (c clause) append(out []byte, v *column.Vector, i int) []byte {
	switch kind := v.Type.Kind; {
	case c.verb == 's' || c.verb == 'd' || kind == column.Double && !isFinite(v.Doubles[i]):
		return appendPlain(out, v, i)
	case c.verb == 'f' && kind == column.Decimal:
		scale := min(c.scale, v.Type.Scale)
		if out = v.Decimals[i].Drop(v.Type.Scale-scale, decimal.HalfAway).Append(out, scale); scale == 0 && c.scale > 0 {
			out = append(out, '.')
		}
		return append(out, strings.Repeat("0", c.scale-scale)...)
	case c.verb == 'f' || c.verb == 'e':
		return strconv.AppendFloat(out, v.Float(i), c.verb, c.scale, 64)
	case c.verb == 'b':
		return strconv.AppendInt(out, v.Ints[i], 2)
	case c.verb == 'o':
		return strconv.AppendInt(out, v.Ints[i], 8)
	}
	start := len(out)
	if v.Type.Kind == column.Int {
		out = strconv.AppendInt(out, v.Ints[i], 16)
	} else {
		out = hex.AppendEncode(out, v.Text(i))
	}
	if c.verb == 'X' {
		upper, _ := kernel.SwapCase(out[start:], 'a')
		copy(out[start:], upper)
	}
	return out
}

// appendPlain prints a value as %s does.
func appendPlain(out []byte, v *column.Vector, i int) []byte {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return append(out, "null"...)
	case kind == column.Double && isFinite(v.Doubles[i]):
		return strconv.AppendFloat(out, v.Doubles[i], 'f', -1, 64)
	case kind == column.Bytes:
		return append(out, strings.ToValidUTF8(v.Str(i), "\uFFFD")...)
	case !kind.Nested():
		return text.Append(out, v, i)
	}
	brackets, from, to := "{}", 0, len(v.Children)
	if v.Type.Kind == column.List || isTuple(v.Type) {
		brackets = "[]"
	}
	if v.Type.Kind != column.Struct {
		from, to = v.Range(i)
	}
	out = append(out, brackets[0])
	for j := from; j < to; j++ {
		if j > from {
			out = append(out, ", "...)
		}
		switch {
		case v.Type.Kind == column.List:
			out = appendPlain(out, v.Children[0], j)
		case v.Type.Kind == column.Map:
			out = appendPlain(append(appendPlain(out, v.Children[0], j), ": "...), v.Children[1], j)
		case brackets == "[]":
			out = appendPlain(out, v.Children[j], i)
		default:
			out = appendPlain(append(append(out, v.Type.Fields[j].Name...), ": "...), v.Children[j], i)
		}
	}
	return append(out, brackets[1])
}
