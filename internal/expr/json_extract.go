package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"edk/internal/column"
	"edk/internal/jsonlex"
	"edk/internal/text"
)

func jsonFunctions() []*function {
	return []*function{
		defineFunction("jsonExtract(s, path)", "The value at a path such as `$.a[0]`, `$.a[-1]` or `$[\"a b\"]`, as a string: a string without its quotes, anything else as compact JSON. Null if it is null or absent. Malformed JSON fails.",
			`jsonExtract('{"a": [1, "x"]}', "$.a[1]")`, `"x"`, newOverload(param{kind: column.String}, bindJSONExtract, param{kind: column.String}, codecOf[jsonPath]().param)),
		defineFunction("parseJson(s, type[, zone])", "The value as a constant [type](templates.md). A struct ignores other members and has null for absent ones. Malformed JSON fails, as does a value of another type. The zone is for timestamps with no offset.",
			`parseJson('{"a": 1, "b": 2}', "struct<a:int>")`, `{"a":1}`,
			newCustomOverload(unknownType, append(newParams(column.String, column.String), zoneParam), compileParseJSON).withDefaults(utc()).markAcceptsNull()),
		defineFunction("toJson(x)", "The value as compact JSON, as in a JSON file. Null gives null.", `toJson({"a": [1]})`, `"{\"a\":[1]}"`,
			newOverload(param{kind: column.String}, func(*call) kernelFunc { return formatJSON }, param{kind: anyKind}).markInfallible()),
	}
}

func formatJSON(k *kernelContext, args []*column.Vector) {
	for row := range k.width {
		if start := len(k.out.Bytes); k.seekRow(row) {
			k.out.Bytes = text.AppendJSON(k.out.Bytes, args[0], row, false)
			k.chargeCost(1, len(k.out.Bytes)-start)
		}
		k.out.EndText()
		reserveText(k.out)
	}
}

// A jsonPath is a sequence of steps from the root of a document.
type jsonPath []jsonStep

// A jsonStep is a member's name or an item's index, which counts from the end if it is negative.
type jsonStep struct {
	name    string
	index   int
	isIndex bool
}

var getJSONStepPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\[#?(-\d{1,9})\]|\[(\d{1,9})\]|\.([^.\[\]"'*]+)|\."([^"\\]*)"|\["([^"\\]*)"\]|\['([^'\\]*)'\])`)
})

func parseJSONPath(s string) (path jsonPath, err error) {
	rest, ok := strings.CutPrefix(s, "$")
	for ok && rest != "" {
		groups := getJSONStepPattern().FindStringSubmatch(rest)
		if ok = groups != nil; ok {
			index, err := strconv.Atoi(groups[1] + groups[2])
			path, rest = append(path, jsonStep{strings.Join(groups[3:], ""), index, err == nil}), rest[len(groups[0]):]
		}
	}
	if !ok {
		return nil, fmt.Errorf(`invalid JSON path %s: expected $ and then steps such as .name, ["a b"] or [0], with no wildcard or filter`, quote(s))
	}
	return path, nil
}

// A jsonReader reads one document at a time.
type jsonReader struct {
	jsonlex.Lexer

	padded    []byte
	compacted bytes.Buffer
}

func (r *jsonReader) startDocument(s string) {
	r.padded = slices.Grow(append(r.padded[:0], s...), jsonlex.Padding)
	r.Lexer = jsonlex.New(r.padded, 1)
}

// finishDocument fails the row if reading the document s gave err, or if text follows its value.
func (r *jsonReader) finishDocument(k *kernelContext, s string, err error) {
	if err == nil {
		if r.Peek(); r.At == r.End {
			return
		}
		err = r.NewSyntaxError("nothing after the value")
	}
	k.failf("%w, at byte %d of %s", err, r.At, quote(s))
}

// readText returns a string's contents, or any other value as compact JSON. It is valid until the next read.
func (r *jsonReader) readText() (contents []byte, isNull bool, err error) {
	switch r.Peek() {
	case '"':
		contents, err = r.ReadString()
		return contents, false, err
	case '{', '[':
		from := r.At
		if err := r.SkipValue(); err != nil {
			return nil, true, err
		}
		if r.compacted.Reset(); json.Compact(&r.compacted, r.Data[from:r.At]) != nil {
			return r.Data[from:r.At], false, nil // it holds NaN or Infinity
		}
		return r.compacted.Bytes(), false, nil
	}
	contents, err = r.ReadLiteral()
	return contents, contents == nil, err
}

// extract reads one value, and appends to out.Bytes the text at path within it. Of repeated names, the first counts.
func (r *jsonReader) extract(out *column.Vector, path jsonPath) (found bool, err error) {
	if len(path) == 0 {
		contents, isNull, err := r.readText()
		out.Bytes = append(out.Bytes, contents...)
		return !isNull, err
	}
	step, opening := path[0], r.Peek()
	if step.isIndex && opening != '[' || !step.isIndex && opening != '{' {
		return false, r.SkipValue()
	}
	if start := r.At; step.index < 0 {
		if err := r.ForEachItem(func([]byte) error { step.index++; return r.SkipValue() }); err != nil {
			return false, err
		}
		r.At = start
	}
	index, isMatched := -1, false
	err = r.ForEachItem(func(name []byte) (err error) {
		if index++; isMatched || step.isIndex && index != step.index || string(name) != step.name {
			return r.SkipValue()
		}
		isMatched = true
		found, err = r.extract(out, path[1:])
		return err
	})
	return found, err
}

func bindJSONExtract(c *call) kernelFunc {
	paths := getArgumentCodec[jsonPath](c, 1)
	return func(k *kernelContext, args []*column.Vector) {
		var reader jsonReader
		getPath := newRowReader(k, paths, args[1])
		for row := range k.width {
			if k.seekRow(row) {
				s := args[0].Str(k.operandRow(args[0]))
				reader.startDocument(s)
				found, err := reader.extract(k.out, getPath())
				if reader.finishDocument(k, s, err); !found {
					k.setNull()
				}
			}
			k.out.EndText()
			reserveText(k.out)
		}
	}
}
