package infer

import (
	"math"
	"testing"

	"edk/internal/column"
	"edk/internal/text"
)

// The fast parsers may reject anything, but must parse what they accept as the general ones do.
func FuzzQuickParsers(f *testing.F) {
	for _, seed := range []string{
		"0", "-7", "007", "-0", "12345678", "123456789", "-1234567890123456", "0.5", "-12.25", "1234567.12345678", "1.2.3", "1.",
		"2021-04-05T09:30:00", "0001-01-01 23:59:59.25Z", "2021-02-30T00:00:00Z", "2021-04-05T24:00:00",
	} {
		f.Add(seed, byte('5'))
	}
	f.Fuzz(func(t *testing.T, cell string, padding byte) {
		data := []byte(cell)
		for range Padding {
			data = append(data, padding)
		}
		s := data[:len(cell)]
		expectedInt, isInt := parseLosslessInt(s)
		if n, ok := parseIntFast(s); ok && (!isInt || n != expectedInt) {
			t.Errorf("int %d", n)
		}
		if v := column.New(column.Int.Type(), 1); appendShortInts(v, data[:len(s)+1], []Span{{0, uint32(len(s))}}) == 1 && (!isInt || v.Ints[0] != expectedInt) {
			t.Errorf("short int %d", v.Ints[0])
		}
		expectedDouble, isDouble := parseLosslessDouble(s)
		if f, ok := parseDoubleFast(s); ok && (!isDouble || math.Float64bits(f) != math.Float64bits(expectedDouble)) {
			t.Errorf("double %v", f)
		}
		expectedMicros, nanos, isTime := text.ParseTimestamp(s)
		if micros, ok := parseTimestampFast(s); ok && (!isTime || micros != expectedMicros || nanos != 0) {
			t.Errorf("timestamp %d", micros)
		}
	})
}
