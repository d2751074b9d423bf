package text_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"edk/internal/column"
	"edk/internal/text"
)

func TestParseThenAppend(t *testing.T) {
	point := column.StructOf(column.Field{Name: "x", Type: column.Int.Type()}, column.Field{Name: "s", Type: column.String.Type()})
	for _, c := range []struct {
		t            column.Type
		in, expected string // expected is empty for an error
	}{
		{column.Int.Type(), "-9223372036854775808", "-9223372036854775808"},
		{column.Int.Type(), "9223372036854775808", ""},
		{column.Double.Type(), "1", "1.0"},
		{column.Double.Type(), "-0", "-0.0"},
		{column.Double.Type(), "10000000000000000", "1e16"},
		{column.Double.Type(), "0.00000015", "1.5e-7"},
		{column.Double.Type(), "-inf", "-Infinity"},
		{column.Double.Type(), "0x10p1", ""},
		{column.Double.Type(), "1e999", ""},
		{column.DecimalOf(2), "-1.5", "-1.50"},
		{column.DecimalOf(2), "1.500", "1.50"},
		{column.DecimalOf(2), "1.505", ""},
		{column.Date.Type(), "2024-02-29", "2024-02-29"},
		{column.Date.Type(), "2023-02-29", ""},
		{column.Timestamp.Type(), "2021-04-05 9:30 PM +05:30", "2021-04-05T16:00:00Z"},
		{column.Timestamp.Type(), "1969-12-31T23:59:59.000000001Z", "1969-12-31T23:59:59.000000001Z"},
		{column.Timestamp.Type(), "2021-04-05T00:00:00.0000000001", ""},
		{column.Timestamp.Type(), "0001-01-01T00:00:00+01:00", ""},
		{column.Duration.Type(), "-1d1.5s", "-86401.5s"},
		{column.Duration.Type(), "200000d", ""},
		{column.Bytes.Type(), "AP8=", "AP8="},
		{column.ListOf(point), `[{"s":"a\n","x":"1"}, null, {}]`, `[{"x":1,"s":"a\n"},null,{"x":null,"s":null}]`},
		{point, `{"y":1}`, ""},
		{column.MapOf(column.Int.Type(), column.Bool.Type()), `{"10":true,"9":false}`, `{"9":false,"10":true}`},
		{text.TupleType(point.Fields), `["1","a"]`, `[1,"a"]`},
	} {
		v, got := column.New(c.t, 1), ""
		if text.Parse(v, []byte(c.in)) == nil {
			got = string(text.Append(nil, v, 0))
		}
		if got != c.expected {
			t.Errorf("%s as %s gave %q, expected %q", c.in, c.t, got, c.expected)
		}
	}
}

func TestAgreementWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		n := int64(random.Uint64()) >> random.IntN(64)
		if got := string(text.AppendInt(nil, n)); got != strconv.FormatInt(n, 10) {
			t.Fatalf("%d printed as %s", n, got)
		}
		f := float64(n) / math.Pow10(random.IntN(12))
		got, expected := string(text.AppendDouble(nil, f)), strconv.FormatFloat(f, 'f', -1, 64)
		if back, _ := strconv.ParseFloat(got, 64); back != f || !strings.Contains(got, "e") && strings.TrimSuffix(got, ".0") != expected {
			t.Fatalf("%s printed as %s", expected, got)
		}
		long := strconv.FormatUint(random.Uint64()%1e19, 10)
		point := random.IntN(len(long))
		long = long[:point] + "." + long[point:]
		exact, _ := strconv.ParseFloat(long, 64)
		if f, ok := text.ParseDouble([]byte(long)); !ok || f != exact {
			t.Fatalf("%s read as %v", long, f)
		}
		micros, nanos := text.MinTimestamp+random.Int64N(text.MaxTimestamp-text.MinTimestamp), int16(random.IntN(2)*random.IntN(1000))
		expected = time.UnixMicro(micros).Add(time.Duration(nanos)).UTC().Format(time.RFC3339Nano)
		if got := string(text.AppendTimestamp(nil, micros, nanos)); got != expected {
			t.Fatalf("%s printed as %s", expected, got)
		}
		if m, n, ok := text.ParseTimestamp([]byte(expected)); !ok || m != micros || n != nanos {
			t.Fatalf("%s read as %d, %d", expected, m, n)
		}
	}
}

func TestLayouts(t *testing.T) {
	at := time.Date(2021, 4, 5, 21, 7, 9, 120_000_000, time.FixedZone("", 19800))
	for format, expected := range map[string]string{
		"%F %T.%f%z":                    "2021-04-05 21:07:09.120000+0530",
		"%a %e %b %y %I:%M:%S.%L %p%:z": "Mon  5 Apr 21 09:07:09.120 PM+05:30",
		"%-d %B %Y %R:%S%.3f %z %%":     "5 April 2021 21:07:09.120 +0530 %",
		"%Y%j%H%M%S%N%z":                "2021095210709120000000+0530",
	} {
		layout, err := text.CompileLayout(format)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(layout.Append(nil, at)); got != expected {
			t.Errorf("%s printed %q, expected %q", format, got, expected)
		}
		m, ok := layout.Parse([]byte(expected))
		if micros, _, _ := m.UTC(); !ok || micros != at.UnixMicro() {
			t.Errorf("%s read %q as %+v", format, expected, m)
		}
	}
	if _, err := text.CompileLayout("%Y %Q"); err == nil {
		t.Error("an unknown directive was accepted")
	}
}

func TestInvalidLayouts(t *testing.T) {
	for format, expected := range map[string]string{
		"yyyy-MM":           "no strftime directive",
		"%Y-%M-%d":          "the month is %m",
		"%M/%y":             "the month is %m",
		"%d/%M/%Y %H:%M":    "the month is %m",
		"%Y-%m-%d %H:%m:%S": "the minute is %M",
		"%Y-W%V":            "the ISO year is %G",
		"%G-%m-%d":          "the calendar year is %Y",
		"W%V":               "both %G and %V",
		"%F %I:%M":          "no %p",
		"%Y %U":             "printed but not parsed",
	} {
		layout, err := text.CompileLayout(format)
		if err == nil {
			err = layout.CanParse()
		}
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", format, err, expected)
		}
	}
}

func TestISOWeeks(t *testing.T) {
	for _, format := range []string{"%G-W%V-%u", "%G%V%w", "%a, week %V of %G", "%F %G-W%V"} {
		layout, err := text.CompileLayout(format)
		if err != nil || layout.CanParse() != nil {
			t.Fatalf("%s: %v, %v", format, err, layout.CanParse())
		}
		for days := int64(-2000); days < 9000; days++ {
			formatted := layout.Append(nil, time.Unix(days*86400, 0).UTC())
			if m, ok := layout.Parse(formatted); !ok || m.Days != days {
				t.Fatalf("%s parsed %s as day %d, expected %d", format, formatted, m.Days, days)
			}
		}
	}
	layout, _ := text.CompileLayout("%G-W%V-%u")
	for _, invalid := range []string{"2021-W53-1", "2021-W00-1", "2021-W01-8", "2021-W01-0", "9999-W52-7"} {
		if _, ok := layout.Parse([]byte(invalid)); ok {
			t.Errorf("%s was accepted", invalid)
		}
	}
}

func TestResolveLocalTime(t *testing.T) {
	for _, c := range []struct{ zone, local, reject, earlier, later string }{
		{"Europe/Paris", "2021-03-28 02:30", "never occurs", "2021-03-28T00:30:00Z", "2021-03-28T01:30:00Z"},
		{"Europe/Paris", "2021-10-31 02:00", "occurs twice", "2021-10-31T00:00:00Z", "2021-10-31T01:00:00Z"},
		{"Europe/Paris", "2021-03-28 03:00", "T01:00:00Z", "T01:00:00Z", "T01:00:00Z"},
		{"Europe/Paris", "2021-10-31 01:59", "T23:59:00Z", "T23:59:00Z", "T23:59:00Z"},
		{"Europe/Paris", "2021-10-31 03:00", "T02:00:00Z", "T02:00:00Z", "T02:00:00Z"},
		{"Europe/Paris", "2021-10-31 02:30+01:00", "T01:30:00Z", "T01:30:00Z", "T01:30:00Z"},
		{"America/Sao_Paulo", "2018-11-04", "T03:00:00Z", "T03:00:00Z", "T03:00:00Z"},
		{"Australia/Lord_Howe", "2021-04-04 01:45", "occurs twice", "T14:45:00Z", "T15:15:00Z"},
	} {
		zone, err := text.Zone(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		m, _ := text.ParseMoment([]byte(c.local))
		for policy, expected := range []string{text.Reject: c.reject, text.Earlier: c.earlier, text.Later: c.later} {
			micros, _, err := m.Resolve(zone, text.Disambiguation(policy))
			got := string(text.AppendTimestamp(nil, micros, 0))
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, expected) {
				t.Errorf("%s in %s with policy %d: got %s, expected %s", c.local, c.zone, policy, got, expected)
			}
		}
	}
}

func TestDescribe(t *testing.T) {
	key := []*column.Vector{column.OfStrings(strings.Repeat("é", 999)), column.OfInts(column.Int, 1)}
	if got, expected := text.Describe(key, 0), `["`+strings.Repeat("é", 50)+`…", 1]`; got != expected {
		t.Errorf("got %s", got)
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"-12", "1.25e2", ".5", "123456789012345678901.500", "2021-04-05T09:30:00.5+01:00", "1h30m", "1d"} {
		f.Add(seed)
	}
	number := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$`)
	f.Fuzz(func(t *testing.T, s string) {
		expectedInt, err := strconv.ParseInt(s, 10, 64)
		if n, ok := text.ParseInt([]byte(s)); ok != (err == nil) || ok && n != expectedInt {
			t.Errorf("int %d, %v", n, ok)
		}
		expectedDouble, err := strconv.ParseFloat(s, 64)
		if f, ok := text.ParseDouble([]byte(s)); ok != (err == nil && !strings.ContainsAny(s, "xX_")) || ok && math.Float64bits(f) != math.Float64bits(expectedDouble) {
			t.Errorf("double %v, %v", f, ok)
		}
		if d, ok := text.ParseDecimal([]byte(s), 2); number.MatchString(s) {
			expected, _ := new(big.Rat).SetString(s)
			expected.Mul(expected, big.NewRat(100, 1))
			if fits := expected.IsInt() && len(new(big.Int).Abs(expected.Num()).String()) <= 38; ok != fits || ok && d.Big().Cmp(expected.Num()) != 0 {
				t.Errorf("decimal %v, %v", d, ok)
			}
		}
		micros, nanos, ok := text.ParseTimestamp([]byte(s))
		if expected, err := time.Parse(time.RFC3339Nano, s); err == nil && ok && (micros != expected.UnixMicro() || int(nanos) != expected.Nanosecond()%1000) {
			t.Errorf("timestamp %d, %d", micros, nanos)
		}
		duration, ok := text.ParseDuration([]byte(s))
		if expected, err := time.ParseDuration(s); err == nil && (!ok || duration != int64(expected)) {
			t.Errorf("duration %d, %v", duration, ok)
		}
	})
}

func BenchmarkAppendDouble(b *testing.B) {
	var dst []byte
	for i := 0; b.Loop(); i++ {
		dst = text.AppendDouble(dst[:0], float64(i%100000)/100)
	}
}
