package terminal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

func TestEscape(t *testing.T) {
	for text, expected := range map[string]string{
		"plain é 日本\n\t":    "plain é 日本\n\t",
		"\x1b[2J\a":         `\u001b[2J\u0007`,
		"over\rwrite":       `over\rwrite`,
		"\u009b\x9b\u202ex": `\u009b\x9b\u202ex`,
	} {
		if got := Escape(text); got != expected {
			t.Errorf("Escape(%q) = %q, expected %q", text, got, expected)
		}
	}
}

func FuzzOneLine(f *testing.F) {
	f.Add("a\n\x1b\xff\u0085")
	f.Fuzz(func(t *testing.T, text string) {
		if got := OneLine(text); !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("OneLine(%q) = %q", text, got)
		}
	})
}

func TestOutputJoinsCharactersAcrossWrites(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	out := &Output{file: file, terminal: true}
	for _, b := range []byte("é日🙂\u009b\xff\n") {
		if _, err := out.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(file.Name()); string(got) != `é日🙂\u009b\xff`+"\n" {
		t.Errorf("the screen shows %q", got)
	}
}

func TestTableFitsByCuttingOnlyWhatItMay(t *testing.T) {
	table := NewTable("=NAME", ">N", "NOTE")
	if got := table.Render(0); got != "" {
		t.Errorf("an empty table is %q", got)
	}
	table.Add("a rather long name", "7", "a note that goes on\nand on")
	table.Add("日本", "120", "")
	const want = `NAME                  N  NOTE
a rather long name    7  a note that go…
日本                120
`
	if got := table.Render(40); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	if got := table.Render(0); !strings.Contains(got, `goes on\nand on`) {
		t.Errorf("with no width, got:\n%s", got)
	}
}

func TestProgressNeverWraps(t *testing.T) {
	p := Progress{Done: 1, Total: 4, Text: "Pipeline.日本\n, 1,000 rows"}
	if got := p.line(1500*time.Millisecond, 100); !strings.Contains(got, "1.5s █████░░░░░░░░░░░░░░░ 1/4 Pipeline") {
		t.Errorf("the line is %q", got)
	}
	for columns := 1; columns < 70; columns++ {
		if got := p.line(0, columns); runewidth.StringWidth(got) > columns || strings.Contains(got, "\n") {
			t.Errorf("%q does not fit %d columns", got, columns)
		}
	}
}
