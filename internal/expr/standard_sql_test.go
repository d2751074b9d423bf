package expr_test

import (
	"testing"

	"edk/internal/expr"
	"edk/internal/expr/cel"
	"edk/internal/text"
)

func TestSQLRules(t *testing.T) {
	for source, expected := range map[string]string{
		`sqlTry(int("x"))`:                       `null`,
		`sqlTry(true ? sqlFail("no") : 1)`:       `null`,
		`false ? sqlFail("no") : 1`:              `1`,
		`sqlRoundEven(2.5)`:                      `2.0`,
		`sqlRound(1.005, 2)`:                     `1.0`,
		`sqlRound(1250.0, -2)`:                   `1300.0`,
		`sqlSubstring("héllo", 0, 3)`:            `"hé"`,
		`sqlSubstring("héllo", -2)`:              `"lo"`,
		`sqlSubstring("héllo", 3, -2)`:           `"hé"`,
		`sqlSubstring("héllo", -7, 4)`:           `"hé"`,
		`sqlDate(" 2020/1/2 23:00:00-05")`:       `"2020-01-02"`,
		`sqlText(0.00001)`:                       `"1e-05"`,
		`sqlText(1.0 / 0.0)`:                     `"inf"`,
		`sqlText(duration("49h0.5s"))`:           `"2 days 01:00:00.5"`,
		`sqlText(sqlDuration(0))`:                `"00:00:00"`,
		`sqlText(timestamp("2020-01-02"))`:       `"2020-01-02 00:00:00"`,
		`sqlTimestamp("2020-1-2 3:00+01", true)`: `"2020-01-02T02:00:00Z"`,
	} {
		tree, err := cel.Compile(cel.Source{Text: source}, &expr.Scope{})
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		value, ok := tree.Constant()
		if !ok {
			t.Errorf("%s fails, expected %s", source, expected)
		} else if actual := string(text.AppendJSON(nil, value, 0, false)); actual != expected {
			t.Errorf("%s = %s, expected %s", source, actual, expected)
		}
	}
}
