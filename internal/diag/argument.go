package diag

import (
	"strconv"
	"strings"
)

// QuoteArgument returns name as a hint shows it in a command line.
func QuoteArgument(name string) string {
	if strings.ContainsAny(name, " \"'") {
		return strconv.Quote(name)
	}
	return name
}
