package source_test

import (
	"fmt"
	"strings"
	"testing"

	"edk/internal/column"
)

func TestTitles(t *testing.T) {
	const people, ask = `string string {"name":"ann","city":"rome"}`, "!t.csv:1|title or the header|skip: 0"
	var cases []fileCase
	for content, expected := range map[string]string{
		"Customer list\n\nname,city\nann,rome\n":            people,
		"# made by a, b, c\n# today\nname,city\nann,rome\n": people,
		"Sales, by month\n\nid,a,b\n1,x,y\n":                `int string string {"id":1,"a":"x","b":"y"}`,
		"Sales by region,,\nregion,2020,2021\nnorth,1,2\n":  `string int int {"region":"north","2020":1,"2021":2}`,
		",Customer list,\nid,a,b\n1,x,y\n":                  `int string string {"id":1,"a":"x","b":"y"}`,

		// The first line is the header.
		"#,name\n1,a\n":                               `int string {"#":1,"name":"a"}`,
		"sku,\nA1,3\nB2,4\n":                          `string int {"sku":"A1","column2":3} {"sku":"B2","column2":4}`,
		",,n\na,x,1\n":                                `string string int {"column1":"a","column2":"x","n":1}`,
		"Code,2020,2021\n\nTotal,10,20\n1,4,5\n":      `string int int {"Code":"Total","2020":10,"2021":20} {"Code":"1","2020":4,"2021":5}`,
		"Name, Score\nAl,absent\nBo,3\nCy,4\n":        "!t.csv:2|header_rows: 1",
		"name, n\nann, absent\nbob, 3\n":              `string string {"name":"ann","n":" absent"} {"name":"bob","n":" 3"}`,
		"Net weight\n\n3\nnone\n4\n":                  `string {"Net weight":"3"} {"Net weight":"none"} {"Net weight":"4"}`,
		"name\n\nann\nbob\n":                          `string {"name":"ann"} {"name":"bob"}`,
		"a,b\n\nx,none\n\ny,2\n\nz,3\n":               `string string {"a":"x","b":"none"} {"a":"y","b":"2"} {"a":"z","b":"3"}`,
		"name\nAnn\nSmith, John\nBob\n":               "!t.csv:3|has 2",
		"sku,\nA1,none\nB2,4\n":                       ask,
		"sku,\n\nA1,n/a\nB2,4\n":                      ask,
		"Full name\nSmith, John\nDoe, Jane\n":         ask,
		"Tag list\nred;blue\nx;y\n":                   ask,
		"Full name,,\nann,1990,2020\nb,1985,2021":     ask,
		"Customer list,\nname,city\nann,rome\n":       ask,
		"Customer list\n\nname\nann\n":                ask,
		"qty\n4\n7\n\nmin,max\n4,7\n":                 ask,
		"qty\n4\n\nmin,max\n4,4\n":                    ask,
		"name\nann\nbob\n\nof,n\nnames,2\n":           ask,
		"Stock\n=====\n2031\n\nname,city\nann,rome\n": people,

		"item,qty\npen,4\n\nmeasure,min,max\nqty,2,9\n":  "!t.csv:4|second table|skip: 3",
		"Account;12\nPeriod;April\n\nid;name\n1;a\n":     "!t.csv:4|skip: 3",
		"Shop,Leeds,,\nBy,Al,,\nid,a,b,c\n1,x,y,z\n":     "!t.csv:3|skip: 2",
		"Sales report, April 2021\nname,qty\nx,2\ny,3\n": "!t.csv:2|skip: 1",
	} {
		cases = append(cases, fileCase{content, "", content, expected})
	}
	runFileCases(t, "t.csv", cases)

	stored := column.PositionalSchema([]column.Field{{Name: "Tag list", Type: column.String.Type()}})
	if _, rows, err := readAsWrite(t, stored, "csv", "Tag list\nred;blue\nx;y\n"); err != nil || rows.Len != 2 {
		t.Errorf("a write gave %v", err)
	}
}

func TestSkippedTitlesAreReported(t *testing.T) {
	rows, _, err := readAll(newTestJob(t, 1<<30), declareSource(t, "file: '*.csv'", "a.csv", "n,m\n1,2\n,\n", "b.csv", "Stock\nApril\n\nn,m\n1,2\n"))
	if err != nil {
		t.Fatal(err)
	}
	assertOutcome(t, strings.Join(rows.ListMessages(), "\n"), "a.csv: skipped the rows whose cells are all empty\n"+`b.csv: skipped lines 1 to 2 above the header ("Stock"); the option skip overrides this`)
}

func TestHeaderRows(t *testing.T) {
	const units = "day,sales,cost\n,EUR,USD\n1,9.5,7\n"
	runFileCases(t, "t.csv", []fileCase{
		{"data as header", "", "2031-01-02,Pay,1400\n2031-01-03,Cafe,-30.25\n", "!t.csv:1|header: false|header: true"},
		{"one row of data", "", "1,a\n", "!t.csv:1|header: false"},
		{"one column of data", "", "1\n2\n", "!t.csv:1|header: false"},
		{"years as data", "", "2030,a\n2031,b\n", "!t.csv:1|header: false"},
		{"numbers as names", "header: true", "size,10\nA,1\n", `string int {"size":"A","10":1}`},
		{"a year as a name", "", "size,2030\nA,1\n", `string int {"size":"A","2030":1}`},
		{"dates as names", "", "size,2030-01-01\nA,1\n", `string int {"size":"A","2030-01-01":1}`},
		{"positions as names", "", ",0\n0,1.5\n", `int double {"column1":0,"0":1.5}`},
		{"only strings", "", "a,b\nx,y\n", `string string {"a":"x","b":"y"}`},
		{"units", "", units, "!t.csv:2|header_rows: 2"},
		{"one unit", "", "item,mass\n,kg\nx,1\n", "!t.csv:2|header_rows: 2"},
		{"one unit beside text", "", "city,temp\nname,°C\nOslo,3\n", "!t.csv:2|header_rows: 2"},
		{"ratio of units", "", "site,speed\nname,m/s\nx,1\n", "!t.csv:2|header_rows: 2"},
		{"unit as a word", "", "site,depth\nname,metres\nx,1\n", "!t.csv:2|header_rows: 2"},
		{"underline", "", "id,name\n--,----\n1,a\n", "!t.csv:2|header_rows: 2"},
		{"units and notes", "", "a,b\nkg,m\nmass,length\n1,2\n", "!header_rows: 3"},
		{"units skipped", "header_rows: 2", units, `int double int {"day":1,"sales":9.5,"cost":7}`},
		{"units as data", "header_rows: 1", "a,b\nkg,m\n1,2\n", `string string {"a":"kg","b":"m"} {"a":"1","b":"2"}`},
		{"blank units row", "header_rows: 2", "a,b\n,\n1,2\n", `int int {"a":1,"b":2}`},
		{"empty strings first", "", "a,b\n\"\",\"\"\nx,1\n", `string int {"a":"","b":null} {"a":"x","b":1}`},
		{"one bad cell", "", "a,b\nx,absent\ny,2\n", `string string {"a":"x","b":"absent"} {"a":"y","b":"2"}`},
		{"placeholders", "", "a,b\n?,..\n1,2\n", `string string {"a":"?","b":".."} {"a":"1","b":"2"}`},
		{"null values", "null_values: ['?']", "a,b\n?,?\n1,2\n", `int int {"a":null,"b":null} {"a":1,"b":2}`},
		{"no header rows", "header_rows: 0", units, "!header_rows|from 1"},
	})
}

func TestFooters(t *testing.T) {
	const table, rows = "a,n\nx,3\ny,4\n", `string int {"a":"x","n":3} {"a":"y","n":4}`
	runFileCases(t, "t.csv", []fileCase{
		{"total", "", table + "Total,7\n", "!t.csv:4|totals|skip_footer: 1"},
		{"total above a note", "", table + "Grand total:,7\n\nMade by Ledger\n,\n", "!t.csv:4|skip_footer: 3"},
		{"total with no label", "", table + ",7\n", "!t.csv:4|skip_footer: 1"},
		{"total with decimal commas", "", "a;n\nx;1.000,5\ny;2,25\nSumme;1.002,75", "!t.csv:4|skip_footer: 1"},
		{"label under dates", "", "d,n\n2031-01-01,3\nTotal,9\n", "!t.csv:3|skip_footer: 1"},
		{"total above an average", "", table + "Total,7\nAverage,3.5\n", "!t.csv:4|skip_footer: 2"},
		{"subtotal above a tax", "", table + "Subtotal,7\nTax,1\nTotal,8\n", "!t.csv:4|skip_footer: 3"},
		{"label in a later cell", "", "year,a,n\n2031,x,3\n2031,y,4\n2031,Total,7\n", "!t.csv:4|skip_footer: 1"},
		{"label in the last cell", "", "n,a\n3,x\n4,y\n7,Total\n", "!t.csv:4|skip_footer: 1"},
		{"label beside an id", "", "id,a\n1,x\n2,y\n3,Total\n", `int string {"id":1,"a":"x"} {"id":2,"a":"y"} {"id":3,"a":"Total"}`},
		{"label as a category", "", "n,a\n3,Total\n4,y\n7,Total\n", `int string {"n":3,"a":"Total"} {"n":4,"a":"y"} {"n":7,"a":"Total"}`},
		{"label below one row", "", "year,a\n2031,x\n2031,Total\n", `int string {"year":2031,"a":"x"} {"year":2031,"a":"Total"}`},
		{"not the sum", "", table + "Total,9\n", rows + ` {"a":"Total","n":9}`},
		{"the sum by chance", "", table + "z,7\n", rows + ` {"a":"z","n":7}`},
		{"sparse last row", "", table + "van Dijk,\n", rows + ` {"a":"van Dijk","n":null}`},
		{"total as data", "skip_footer: 0", table + "Total,7\n", rows + ` {"a":"Total","n":7}`},
		{"total skipped", "skip_footer: 1", table + "Total,7\r\n\r\n,\r\n", rows},
		{"row count", "", table + "(2 rows affected)\n", "!t.csv:4|skip_footer: 1"},
		{"row count in one column", "", "a\nx\n\n(1 row)\n", "!t.csv:4|skip_footer: 1"},
		{"padded note", "", table + ",\nMade by Ledger,\n", "!t.csv:5|skip_footer: 1"},
		{"summary", "", table + "\nrows,two\n", "!t.csv:5|skip_footer: 1"},
		{"notes skipped", "skip_footer: 2", table + "\n\"one, two, three\nfour", rows},
		{"truncated", "", table + "z", "!t.csv:4|has 1"},
		{"all skipped", "skip_footer: 9", table, "!no header"},
	})
}

func TestFooterOfLargeCompressedFile(t *testing.T) {
	const rowCount = 30_000
	content := compressGzip("a,n\n" + strings.Repeat("\"x\ny\",2\n", rowCount) + fmt.Sprint("Total,", 2*rowCount))
	_, _, err := readAll(newTestJob(t, 1<<20), declareSource(t, "file: t.csv.gz", "t.csv.gz", content))
	assertOutcome(t, fmt.Sprint("error: ", err), "!t.csv.gz:60002|skip_footer: 1")
	_, all, err := readAll(newTestJob(t, 1<<20), declareSource(t, "file: t.csv.gz, skip_footer: 1", "t.csv.gz", content))
	if err != nil || all.Len != rowCount {
		t.Errorf("got %v, expected %d rows", err, rowCount)
	}
}

func TestQuotesThatJoinRows(t *testing.T) {
	const joined = "id\tt\n1\t\"Open\n2\tMix 12\"\n"
	runFileCases(t, "t.tsv", []fileCase{
		{"tabs", "", joined, `!t.tsv:2|quote: none|quote: '"'`},
		{"commas", "", strings.ReplaceAll(joined, "\t", ","), "!t.tsv:2|quote: none"},
		{"as text", "quote: none", joined + "3\t\"\"\n", `int string {"id":1,"t":"\"Open"} {"id":2,"t":"Mix 12\""} {"id":3,"t":"\"\""}`},
		{"as quotes", `quote: '"'`, joined, `int string {"id":1,"t":"Open\n2\tMix 12"}`},
		{"address", "", "id,t\n1,\"12 Main St\n62701, IL\"\n", `int string {"id":1,"t":"12 Main St\n62701, IL"}`},
	})
}
