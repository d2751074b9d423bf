package template

import (
	"math"
	"strconv"
	"strings"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
)

// A Value is YAML data that has no type yet. The zero Value was not written.
type Value struct {
	Pos  diag.Pos
	node *node
	zone *time.Location // of timestamps with no offset; nil is UTC
}

func (v *Value) decode(d *decoder, n *node, _ string) {
	if *v = (Value{n.pos(), n, d.zone}); n.containsInvalid {
		d.failures++
	}
}

// Text returns a scalar as it was written, without quotes.
func (v Value) Text() string {
	if v.node.isNull() {
		return "null"
	}
	return v.node.text
}

// Vector returns the value as one row of type t, or of its own type if t is the null type.
func (v Value) Vector(t column.Type) (*column.Vector, error) {
	c := converter{zone: v.zone}
	vector := c.convertVector([]*node{v.node}, t, "the value")
	return vector, c.errs.Err()
}

// kindOfText returns the type of an unquoted scalar that is not null. A number
// is one only if nothing is lost: 007, +61400 and a 20-digit id are strings.
func kindOfText(s string) column.Kind {
	switch s {
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return column.Bool
	case "":
		return column.String
	}
	digits := strings.TrimPrefix(s, "-")
	switch {
	case specialDouble(s) != "":
		return column.Double
	case len(s) >= len("2021-04-05") && s[4] == '-' && s[7] == '-':
		kind := column.Timestamp
		if len(s) == len("2021-04-05") {
			kind = column.Date
		}
		if text.Parse(column.New(kind.Type(), 1), []byte(s)) == nil {
			return kind
		}
	case digits == "" || digits[0] > '9' || digits[0] < '.', len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9':
	case strings.Trim(digits, "0123456789") == "":
		if _, err := strconv.ParseInt(s, 10, 64); err == nil {
			return column.Int
		}
	case strings.Trim(digits, "0123456789.eE+-") == "":
		if _, err := strconv.ParseFloat(s, 64); err == nil {
			return column.Double
		}
	}
	return column.String
}

// specialDouble converts YAML's infinities and NaN. It returns "" for anything else.
func specialDouble(s string) string {
	switch s {
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return "Infinity"
	case "-.inf", "-.Inf", "-.INF":
		return "-Infinity"
	case ".nan", ".NaN", ".NAN":
		return "NaN"
	}
	return ""
}

// valueKind returns the kind of type that n has when none is declared.
func (n *node) valueKind() column.Kind {
	switch {
	case n.isNull():
		return column.Null
	case n.kind == list:
		return column.List
	case n.kind == mapping:
		return column.Struct
	case n.isPlain():
		return kindOfText(n.text)
	}
	return column.String
}

// roundsAsDouble reports whether n is an int that a double cannot hold.
func (n *node) roundsAsDouble() bool {
	if n == nil || len(n.text) < len("9007199254740993") {
		return false
	}
	i, err := strconv.ParseInt(n.text, 10, 64)
	return err == nil && (float64(i) == math.MaxInt64 || int64(float64(i)) != i)
}
