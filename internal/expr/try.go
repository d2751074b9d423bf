package expr

import (
	"fmt"
	"slices"
	"strings"
)

// tryExamples has the example of each function that has a try variant.
var tryExamples = map[string]string{
	"decimal": `tryDecimal("n/a", 2)`, "timestamp": `tryTimestamp("noon")`, "date": `tryDate("2021-02-30")`,
	"parseDate": `tryParseDate("31/02/2021", "%d/%m/%Y")`, "parseTime": `tryParseTime("25:00", "%H:%M")`,
}

// withTryVariants returns functions with each one in tryExamples followed by its variant that gives null for a
// value that it cannot convert. An error in computing an argument, or an invalid zone or format, still fails.
func withTryVariants(functions []*function) (all []*function) {
	for _, fn := range functions {
		all = append(all, fn)
		example, ok := tryExamples[fn.name]
		if !ok {
			continue
		}
		overloads := slices.Clone(fn.overloads)
		for i, f := range overloads {
			overloads[i] = f.withWrapper(func(c *call, build func(*call) *node) *node {
				c.isTry = true
				defer func() { c.isTry = false }()
				return build(c)
			})
		}
		usage := "try" + strings.ToUpper(fn.usage[:1]) + fn.usage[1:]
		all = append(all, defineFunction(usage, fmt.Sprintf("As `%s`, but null for a value on which that would fail.", fn.name), example, `null`, overloads...))
	}
	return all
}
