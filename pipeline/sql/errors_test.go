package sql_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/pipeline"
)

func TestDiagnostics(t *testing.T) {
	tables, _ := createTables(t)
	// ^ marks the expected position.
	for query, expected := range map[string]string{
		"select ^amont from orders":                               `did you mean "amount"?`,
		"select ^o.id from orders":                                `there is no table "o"`,
		"select 1 from ^missing":                                  "there is no such stream",
		"select ^id from orders, users":                           "write orders.id or users.id",
		"select id from orders where ^)":                          "syntax error",
		"^delete from orders":                                     "DELETE statement is not supported",
		"select 1;^ select 2":                                     "expected one SQL statement",
		"select status, ^amount from orders group by status":      `"amount" must appear in GROUP BY`,
		"select id from orders where ^sum(amount) > 1":            "sum cannot be used in WHERE",
		"select sum(^max(id)) from orders":                        "max cannot be used in the arguments",
		"select id, rank() over () as r from orders where ^r = 1": "QUALIFY",
		"select id from orders order by ^3":                       "position 3 is not in the select list",
		"select ^lowr(name) from users":                           `did you mean "lower"?`,
		"select ^random()":                                        "function random is not supported",
		"select ^sum(name) from users":                            "sum(string) is not supported",
		"select ^upper(id) from users":                            "upper(int) is not supported",
		"select ^coalesce(name, 1) from users":                    "cannot combine",
		"select ^cast(id as float) from users":                    "FLOAT is not supported",
		"select ^cast(id as time) from users":                     "TIME is not supported",
		"select ^interval 1 month":                                "months or years as a value is not supported",
		"select ^$missing":                                        `there is no variable "missing"`,
		"select ^columns('a.*') from orders":                      "COLUMNS",
		"select ^sum(id) over (order by id rows 1 preceding exclude ties) from orders": "EXCLUDE in a window frame is not supported",
		"select * from ^read_csv('a.csv')":                                             "table function read_csv is not supported",
		"select * from ^main.orders":                                                   `schema name "main" is not supported`,
		"select ^(select id from users)":                                               "more than one row",
		"select ^cast(name as int) from users":                                         "cast(name as int) fails",
		"select ^ln(id) from users":                                                    "out of range",
	} {
		offset, query := strings.Index(query, "^"), strings.Replace(query, "^", "", 1)
		_, _, err := runQuery(t, query, tables, pipeline.SQLEnv{})
		if failure, ok := errors.AsType[*diag.Error](err); !ok || failure.Pos.Column != offset+1 || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: expected %q at column %d, got %v", query, expected, offset+1, err)
		}
	}
}

func TestUnsupportedFeaturesAreNamed(t *testing.T) {
	tables, _ := createTables(t)
	for query, feature := range map[string]string{
		"pivot orders on status using sum(amount)":                                "PIVOT",
		"from orders pivot (sum(amount) for status in ('paid'))":                  "PIVOT",
		"unpivot orders on id, quantity":                                          "UNPIVOT",
		"describe orders":                                                         "DESCRIBE",
		"from orders using sample 3":                                              "SAMPLE",
		"from orders tablesample 10%":                                             "SAMPLE",
		"from orders limit 10%":                                                   "percentage",
		"from orders positional join users":                                       "POSITIONAL JOIN",
		"from users order by name collate nocase":                                 "COLLATE",
		"select ts at time zone 'UTC' from events":                                "AT TIME ZONE",
		"from orders at (timestamp => now())":                                     "AT clause",
		"select approx_count_distinct(id) from users":                             "approx_count_distinct",
		"select users from users":                                                 "table users as a value",
		"select name glob 'a*' from users":                                        "GLOB",
		"select unnest([[1]], recursive := true)":                                 "recursive",
		"select (select sum(u.id) from plans) from users u":                       "aggregate of the enclosing query",
		"from generate_series(date '2024-01-31', '2024-05-01', interval 1 month)": "after the 28th",
	} {
		if _, _, err := runQuery(t, query, tables, pipeline.SQLEnv{}); err == nil || !strings.Contains(err.Error(), feature) || !strings.Contains(err.Error(), "not supported") {
			t.Errorf("%s: expected that %s is not supported, got %v", query, feature, err)
		}
	}
}

func TestLimits(t *testing.T) {
	repeat := func(count int, format string) (text string) {
		for i := range count {
			text += fmt.Sprintf(format, i, i+1)
		}
		return text
	}
	for name, query := range map[string]string{
		"bytes":       "select '" + strings.Repeat("a", 1<<20) + "'",
		"tokens":      "select 1" + strings.Repeat(",1", 60_000),
		"parentheses": "select " + strings.Repeat("(", 50_000),
		"case":        "select " + strings.Repeat("case when true then ", 200),
		"sum":         "select 1" + strings.Repeat("+1", 40_000),
		"not":         "select " + strings.Repeat("not ", 90_000) + "true",
		"between":     "select 1" + strings.Repeat(" between 1 and 1", 20_000),
		"aliases":     "select range as a0" + repeat(60, ", a%[1]d + a%[1]d as a%[2]d") + " from range(1)",
		"simple case": "select " + strings.Repeat("case ", 60) + "1" + strings.Repeat(" when 1 then 1 when 2 then 2 end", 60),
		"correlation": "select " + strings.Repeat("(select x + ", 30) + "1" + strings.Repeat(")", 30) + " from range(1) t(x)",
		"tables":      "from range(1)" + strings.Repeat(", range(1)", 5000),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := compileQuery(query, nil, pipeline.SQLEnv{}); !errors.As(err, new(*diag.Error)) {
				t.Errorf("expected a diagnostic, got %v", err)
			}
		})
	}
}

func TestStatementListsTablesAndVars(t *testing.T) {
	statement, err := parseQuery(`with a as (from a), b as (from A, 'x/*.csv') from b, c at (version => 7), c where $to > (from d select $from + $to)`)
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, table := range statement.Tables() {
		ids = append(ids, table.ID())
	}
	if !slices.Equal(ids, []string{"a", "'x/*.csv'", "c at 7", "c", "d"}) || !slices.Equal(statement.Vars(), []string{"from", "to"}) {
		t.Errorf("tables are %q and vars are %q", ids, statement.Vars())
	}
}

func TestDerivedKeys(t *testing.T) {
	tables, _ := createTables(t)
	for query, expected := range map[string]string{
		"select id as n, name from users where id > 1":                                           "[n] false",
		"select status, year(day) as y, count(*) from orders group by all":                       "[status y] false",
		"select o.id, name from orders o join users u on u.id = user_id":                         "[id] false",
		"select o.id, p.id as plan from orders o join plans p using (user_id)":                   "[id plan] false",
		"select distinct status, is_gift from orders":                                            "[status is_gift] false",
		"select id, (select max(id) from plans where user_id < u.id) as plan from users u":       "[id] false",
		"select id from orders qualify row_number() over (partition by status order by day) = 1": "[id] false",
		"select id from users order by name":                                                     "[] true",
	} {
		plan, err := compileQuery(query, tables, pipeline.SQLEnv{Pipeline: "model"})
		if err != nil {
			t.Fatal(err)
		}
		if actual := fmt.Sprint(column.Names(plan.Schema().Key), plan.Schema().Positional); actual != expected {
			t.Errorf("%s: key is %s, expected %s", query, actual, expected)
		}
	}
}

func TestVarsNowAndZone(t *testing.T) {
	env := pipeline.SQLEnv{
		Vars: map[string]*column.Vector{"name": column.OfStrings("'; drop")}, Zone: "Europe/Berlin", Now: time.Date(2024, 3, 30, 23, 30, 0, 0, time.UTC),
	}
	schema, rows, err := runQuery(t, "select $name, current_date, hour(now() + interval 1 day), hour(now() + interval 24 hour), timestamp '2024-01-01 01:00'", nil, env)
	if err != nil {
		t.Fatal(err)
	}
	if actual, expected := formatRows(t, schema, rows)[1], []string{"'; drop", "2024-03-31", "0", "1", "2024-01-01 00:00:00"}; !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

// FuzzCompileSQL checks that any text gives a plan that can be optimized, or a diagnostic with a position.
func FuzzCompileSQL(f *testing.F) {
	tables, _ := createTables(f)
	for _, query := range slices.Concat(readStatements(f, "relations.sql"), readStatements(f, "expressions.sql"), readStatements(f, "models.sql")) {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		plan, err := compileQuery(query, tables, pipeline.SQLEnv{})
		if err == nil {
			_ = plan.Explain(nil).String()
		} else if failure, ok := errors.AsType[*diag.Error](err); !ok || failure.Pos.File == nil {
			t.Errorf("the error has no position: %v", err)
		}
	})
}
