package expr

import (
	"slices"
	"strings"
	"unicode/utf8"

	"edk/internal/column"
)

// compileConcatenation compiles a chain of string + string as one operation, so that each byte is copied once.
func compileConcatenation(c *call) *node {
	var concatOperands []*node
	for _, arg := range c.args {
		if arg.concatOperands != nil && arg.constant == nil {
			concatOperands = append(concatOperands, arg.concatOperands...)
		} else {
			concatOperands = append(concatOperands, arg)
		}
	}
	n := c.applyKernel(c.args[0].typ, joinTexts, concatOperands...).markInfallible(concatOperands...)
	if len(concatOperands) < blockSize {
		n.concatOperands = concatOperands
	}
	return n
}

func joinTexts(k *kernelContext, args []*column.Vector) {
	const shortLength = 16 // bytes that move as one fixed-size copy
	args = slices.Clone(args)
	size, strides := 0, make([]int, len(args))
	for p, v := range args {
		strides[p] = int(toBit(v.Len > 1))
		size += payloadSize(v) * (k.width / v.Len)
		if v.Len == 1 {
			args[p] = &column.Vector{Offsets: []uint32{0, uint32(len(v.Text(0)))}, Bytes: slices.Concat(v.Text(0), make([]byte, shortLength))}
		}
	}
	out, ends, at := make([]byte, size+shortLength), extend(&k.out.Offsets, k.width), 0
	for row := range ends {
		for p, v := range args {
			s := v.Text(row * strides[p])
			if len(s) <= shortLength && cap(s) >= shortLength {
				*(*[shortLength]byte)(out[at:]) = [shortLength]byte(s[:shortLength])
			} else {
				copy(out[at:], s)
			}
			at += len(s)
		}
		ends[row] = uint32(at)
	}
	k.out.Bytes = out[:size]
}

func compileSplit(c *call) *node {
	return c.applyKernel(column.ListOf(stringType), func(k *kernelContext, args []*column.Vector) {
		parts := k.out.Children[0]
		parts.Bytes = slices.Grow(parts.Bytes, payloadSize(args[0]))
		for row := range k.width {
			if k.seekRow(row) {
				s, separator, n := args[0].Str(k.operandRow(args[0])), args[1].Str(k.operandRow(args[1])), args[2].Ints[k.operandRow(args[2])]
				k.splitText(parts, s, separator, n)
			}
			k.out.EndNested()
		}
	}, c.args...)
}

// splitText appends to parts what strings.SplitN would return.
func (k *kernelContext) splitText(parts *column.Vector, s, separator string, n int64) {
	if n == 0 || s == "" && separator == "" {
		return
	}
	for ; n != 1 && k.chargeCost(1, valueCost); n = max(n-1, -1) {
		end := strings.Index(s, separator)
		if separator == "" {
			if _, end = utf8.DecodeRuneInString(s); end == len(s) {
				break
			}
		} else if end < 0 {
			break
		}
		parts.AppendString(s[:end])
		s = s[end+len(separator):]
	}
	parts.AppendString(s)
}

func compileJoin(c *call) *node {
	if item := c.args[0].typ.Item().Kind; item != column.String && item != column.Null {
		return nil
	}
	return c.applyKernel(stringType, func(k *kernelContext, args []*column.Vector) {
		lists, items := args[0], args[0].Children[0]
		for row := range k.width {
			if k.seekRow(row) {
				from, to := lists.Range(k.operandRow(lists))
				separator := args[1].Text(k.operandRow(args[1]))
				for i := from; i < to && k.chargeCost(1, len(separator)); i++ {
					if items.IsNull(i) {
						k.setNull()
						break
					}
					k.out.Bytes = append(append(k.out.Bytes, separator[:len(separator)*int(toBit(i > from))]...), items.Text(i)...)
				}
			}
			k.out.EndText()
		}
	}, c.args...)
}
