package xlsx

import (
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"edk/internal/text"
)

// A numberKind is what a cell's number format says that its number means.
type numberKind uint8

const (
	asNumber numberKind = iota
	asDate
	asDateTime
	asUTC // a date and time that is shown with that zone
	asTime
	asElapsed
)

func (w *workbook) readStyles(name string) error {
	if name == "" {
		return nil
	}
	type numberFormat struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Custom []numberFormat `xml:"numFmts>numFmt"`
		Styles []numberFormat `xml:"cellXfs>xf"`
	}
	err := decode(w, name, &sheet)
	custom := map[int]numberKind{}
	for _, f := range sheet.Custom {
		custom[f.ID] = classifyFormat(f.Code)
	}
	for _, s := range sheet.Styles {
		d, ok := custom[s.ID]
		if !ok {
			d = classifyBuiltInFormat(s.ID)
		}
		w.styles = append(w.styles, d)
	}
	return err
}

func classifyBuiltInFormat(id int) numberKind {
	switch {
	case id == 22 || id == 77:
		return asDateTime
	case id == 46 || id == 79:
		return asElapsed
	case 18 <= id && id <= 21, id == 45, id == 47, 32 <= id && id <= 35, id == 75, id == 76, id == 78, id == 80:
		return asTime
	case 14 <= id && id <= 17, 27 <= id && id <= 36, 50 <= id && id <= 58, 71 <= id && id <= 81: // East Asian and Thai ones too
		return asDate
	default:
		return asNumber
	}
}

// literals matches the parts of a format code whose letters stand for nothing.
var literals = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^]]*]|general|am/pm|a/p`) })

func classifyFormat(code string) numberKind {
	elapsed, utc := false, strings.Contains(strings.ReplaceAll(code, `\`, ""), "UTC")
	code = literals().ReplaceAllStringFunc(strings.ToLower(code), func(part string) string {
		elapsed = elapsed || len(part) > 2 && part[0] == '[' && strings.Trim(part, "[hms]") == ""
		return ""
	})
	clock := strings.ContainsAny(code, "hs")
	switch {
	case elapsed:
		return asElapsed
	case clock && strings.ContainsAny(code, "yd"):
		if utc {
			return asUTC
		}
		return asDateTime
	case clock:
		return asTime
	case strings.ContainsAny(code, "ymd"):
		return asDate
	default:
		return asNumber
	}
}

// The days, since 1970, from which serial numbers count.
const (
	epoch1900 = -25569
	epoch1904 = -24107
	// leapDay is the serial number of 29 February 1900, which never was.
	leapDay = 60

	millisPerDay = 86_400_000
)

// appendNumber formats a stored number as what it means. Spreadsheets keep time
// to the millisecond; the digits after that are noise from binary fractions.
func (w *workbook) appendNumber(dst, stored []byte, d numberKind) (_ []byte, ok bool) {
	if n, ok := text.ParseInt(stored); ok && d == asNumber {
		return text.AppendInt(dst, n), true
	}
	f, ok := text.ParseDouble(stored)
	if d == asNumber || !(math.Abs(f) < 1e7) {
		return text.AppendDouble(dst, f), ok
	}
	millis := int64(math.Round(f * millisPerDay))
	days, rest := text.SplitDay(millis * 1000)
	clock := time.Duration(rest) * time.Microsecond
	switch {
	case d == asElapsed && math.Abs(f) < 1e5:
		return text.AppendDuration(dst, millis*1e6), ok
	case days == 0 && (d == asTime || !w.epoch04):
		return time.Time{}.Add(clock).AppendFormat(dst, "15:04:05.999"), ok
	case w.epoch04:
		days += epoch1904
	case 0 < days && days < leapDay:
		days += epoch1900 + 1
	default:
		days += epoch1900
	}
	if d == asElapsed || d == asTime && millis < 0 || days < text.MinDate || days > text.MaxDate {
		return text.AppendDouble(dst, f), ok // no date has this number
	}
	if dst = text.AppendDate(dst, days); d != asDate || clock != 0 {
		dst = time.Time{}.Add(clock).AppendFormat(dst, "T15:04:05.999")
	}
	if d == asUTC {
		dst = append(dst, 'Z')
	}
	return dst, ok
}
