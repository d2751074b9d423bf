package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
	"edk/source/internal/spool"
)

// A cursorPosition is the Checkpoint.Position of a query with a cursor.
type cursorPosition struct {
	Fields []column.Field `json:"fields"` // of the query
	// Max is the text of the greatest value so far, of type Type. It is nil if every value has been null.
	Max  *string     `json:"max"`
	Type column.Type `json:"type"`
}

// readCursorPosition returns the fields of the last load, and its maximum, which is nil if every row must be fetched.
func (r *reader) readCursorPosition() (fields []column.Field, maximum *column.Vector, _ error) {
	previous := r.spec.Previous
	if previous.Rows == nil || previous.IsRedefined || previous.Position == nil {
		return nil, nil, nil
	}
	var position cursorPosition
	err := json.Unmarshal(previous.Position, &position)
	if err != nil || position.Max == nil {
		return nil, nil, err
	}
	if position.Type.Kind == column.String {
		return position.Fields, column.OfStrings(*position.Max), nil
	}
	maximum = column.New(position.Type, 1)
	return position.Fields, maximum, text.Parse(maximum, []byte(*position.Max))
}

// fetchAfterCursor calls fetch, which returns the query's fields, for the rows at or after the stored maximum less the
// lookback. If the fields have changed, earlier rows may have too, so it calls fetch again for every row.
func (r *reader) fetchAfterCursor(query spool.Query, fetch func(spool.Query) ([]column.Field, error)) error {
	name := r.source.Cursor.Field
	lastFields, lastMax, err := r.readCursorPosition()
	if err != nil {
		return fmt.Errorf("the stored cursor: %w", err)
	}
	query.Cursor = &spool.Cursor{Field: name.Text}
	var fields []column.Field
	if lastMax != nil {
		bounded := query
		bounded.Previous = lastFields
		if query.Cursor.From, err = r.subtractLookback(lastMax); err != nil {
			return err
		}
		if fields, err = fetch(bounded); err != nil {
			return err
		}
	}
	if lastMax == nil || !slices.EqualFunc(fields, lastFields, func(a, b column.Field) bool { return a.Name == b.Name && a.Type.Kind == b.Type.Kind }) {
		query.Cursor.From, lastMax = nil, nil
		if fields, err = fetch(query); err != nil {
			return err
		}
	}
	index := column.Lookup(fields, name.Text)
	if index < 0 {
		return diag.Errorf(name.Pos, "the cursor field %q is not among the query's fields", name.Text).Suggest(name.Text, column.Names(fields))
	}
	switch t := fields[index].Type; {
	case t.Kind == column.String && spool.FindScalarType(query.Declared, name.Text).Kind.Numeric():
		return diag.Errorf(name.Pos, "the database compares the cursor field %q as text", name.Text).Hintf("cast it to a number in the query")
	case !t.Kind.Numeric() && !slices.Contains([]column.Kind{column.Null, column.String, column.Date, column.Timestamp}, t.Kind):
		return diag.Errorf(name.Pos, "the cursor field %q is of type %s", name.Text, t).Hintf("choose a timestamp, date, number or string")
	}
	r.load.FindPosition = func() (json.RawMessage, error) {
		maximum, err := advanceCursor(query.Cursor, lastMax)
		if err != nil {
			return nil, diag.Errorf(name.Pos, "the cursor field %q: %w", name.Text, err)
		}
		position := cursorPosition{Fields: fields}
		if maximum != nil {
			position.Max, position.Type = new(string(text.Append(nil, maximum, 0))), maximum.Type
			if _, err := r.subtractLookback(maximum); err != nil { // now, rather than at the next load
				return nil, err
			}
		}
		return json.Marshal(position)
	}
	return nil
}

// advanceCursor returns the greater of last and the greatest value fetched. Either may be nil.
func advanceCursor(cursor *spool.Cursor, last *column.Vector) (*column.Vector, error) {
	fetched, err := cursor.FindMax()
	switch {
	case err != nil || fetched == nil:
		return last, err
	case fetched.Type.Kind == column.Double && (math.IsNaN(fetched.Float(0)) || math.IsInf(fetched.Float(0), 0)):
		return nil, errors.New("a value is not finite; replace it with null in the query")
	case last == nil:
		return fetched, nil
	case fetched.Type.Kind != last.Type.Kind:
		return nil, fmt.Errorf("its new values are of type %s, and the earlier ones of type %s", fetched.Type, last.Type)
	case fetched.Type.Equal(last.Type) && column.Compare(fetched, 0, last, 0) < 0:
		return last, nil
	}
	return fetched, nil
}

// subtractLookback returns the least cursor value to fetch. It rounds down to what the type can hold.
func (r *reader) subtractLookback(maximum *column.Vector) (*column.Vector, error) {
	lookback, kind := r.source.Cursor.Lookback, maximum.Type.Kind
	if !lookback.Given() {
		return maximum, nil
	}
	from := column.New(maximum.Type, 1)
	if kind == column.Date || kind == column.Timestamp {
		nanos, ok := text.ParseDuration([]byte(lookback.Text))
		if !ok || nanos < 0 {
			return nil, diag.Errorf(lookback.Pos, "the lookback of a %s cursor must be a duration that is not negative", kind).Hintf("write one such as 10m or 2d")
		}
		unit, least := int64(time.Microsecond), int64(text.MinTimestamp)
		if kind == column.Date {
			unit, least = int64(24*time.Hour), text.MinDate
		}
		from.AppendInt(max(maximum.Ints[0]-nanos/unit-min(nanos%unit, 1), least))
		return from, nil
	}
	if !kind.Numeric() {
		return nil, diag.Errorf(lookback.Pos, "a string cursor cannot have a lookback").Hintf("cast the field to a timestamp or a number in the query")
	}
	amount := column.New(maximum.Type, 1)
	if text.Parse(amount, []byte(lookback.Text)) != nil || !(amount.Float(0) >= 0) {
		return nil, diag.Errorf(lookback.Pos, "the lookback must be a number of the cursor's type, %s, that is not negative", maximum.Type)
	}
	switch kind {
	case column.Int:
		from.AppendInt(max(maximum.Ints[0], math.MinInt64+amount.Ints[0]) - amount.Ints[0])
	case column.Double:
		from.AppendDouble(maximum.Float(0) - amount.Float(0))
	default:
		difference, fits := maximum.Decimals[0].Add(amount.Decimals[0].Neg())
		if !fits {
			return nil, diag.Errorf(lookback.Pos, "the lookback leaves the range of %s", maximum.Type)
		}
		from.AppendDecimal(difference)
	}
	return from, nil
}
