package source

import (
	"errors"
	"testing"

	"edk/template"
)

func TestRedactAddresses(t *testing.T) {
	for _, c := range [][3]string{
		{"postgres://ann:p%40ss%20word@DB.example:6543/shop?sslmode=disable", `user=ann database=shop at db.example: "p@ss word" refused by postgres`,
			`user=${env.X} database=${env.X} at ${env.X}: "${env.X}" refused by postgres`},
		{"host=inner user=bob password='c2VjcmV0=='", "password of user bob for host inner is not c2VjcmV0", "password of user ${env.X} for host ${env.X} is not ${env.X}"},
		{"a b&c/d", "a+b%26c%2Fd or a%20b&c%2Fd", "${env.X} or ${env.X}"},
		{"e", "the letter e", "the letter ${env.X}"},
	} {
		e, _ := Variables{Env: func(string) (string, bool) { return c[0], true }}.Expand(template.Pattern{Text: "${env.X}"})
		cause := errors.New(c[1])
		if err := RedactAddresses(cause, e); err.Error() != c[2] || !errors.Is(err, cause) || errors.Unwrap(err) != nil {
			t.Errorf("got %q, expected %q", err, c[2])
		}
	}
}
