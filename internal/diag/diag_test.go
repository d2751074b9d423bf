package diag_test

import (
	"testing"

	"edk/internal/diag"
)

func TestNearestSuggestsOnlyACloseName(t *testing.T) {
	candidates := []string{"max", "vars", "name", "id", "amount", "withFields"}
	for name, expected := range map[string]string{
		"md5": "", "macros": "", "x": "", "game_id": "",
		"mx": "max", "nmae": "name", "ID": "id", "amuont": "amount", "with_field": "withFields",
	} {
		if actual, _ := diag.Nearest(name, candidates); actual != expected {
			t.Errorf("%s gives %q, expected %q", name, actual, expected)
		}
	}
}
