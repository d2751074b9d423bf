package template_test

import (
	"errors"
	"strings"
	"testing"

	"edk/internal/diag"
)

func urlSource(url string) string { return source("{url: '" + url + "'}") }
func dsnSource(dsn string) string { return source(`{postgres: {query: q, dsn: "` + dsn + `"}}`) }
func headerSource(header string) string {
	return source("{url: 'https://h/a.csv', headers: {" + header + "}}")
}

func TestStoredCredentialsAreRejected(t *testing.T) {
	const sink = "sources: {s: {value: 1}}\nsinks:\n  o: "
	for _, c := range []struct{ text, setting, expected string }{
		{urlSource("https://u:hunter2@h/a.csv"), "", "password in the URL"},
		{urlSource("https://hunter2@h/a.csv"), "", "user name"},
		{"vars: {v: null}\n" + urlSource("https://${v}:@h/a.csv"), "hunter2", "user name"},
		{urlSource("https://u@corp:hunter2@h/a.csv"), "", "password in the URL"},
		{urlSource("https://u:hunter2/x@h/a.csv"), "", "password in the URL"},
		{urlSource("https://${env.U}:hunter2${env.P}@h/a.csv"), "", "password in the URL"},
		{urlSource("https://h/a.csv?x=1&access_token=hunter2"), "", `"access_token"`},
		{urlSource("https://h/a.csv?api%5Fkey=hunter2"), "", `"api_key"`},
		{urlSource("https://h/a.csv?X-Amz-Signature=hunter2"), "", `"X-Amz-Signature"`},
		{urlSource("https://h/a.csv?key=hunter2hunter2hunter2"), "", `"key"`},
		{urlSource("${env.BASE}&apiKey=hunter2"), "", `"apiKey"`},
		{headerSource("Authorization: Bearer hunter2"), "", `"Authorization"`},
		{headerSource("x-api-key: hunter2"), "", `"x-api-key"`},
		{headerSource("Cookie: id=hunter2"), "", `"Cookie"`},
		{dsnSource("postgres://u:hunter2@h/db"), "", "password in the URL"},
		{dsnSource("postgresql://h/db?sslmode=require&password=hunter2"), "", `"password"`},
		{dsnSource("host=h password = 'a hunter2' user=u"), "", "password in the dsn"},
		{dsnSource("${env.DSN} sslpassword=hunter2"), "", "sslpassword in the dsn"},
		{sink + "{from: s, url: 's3://id:hunter2@b/a.csv'}", "", "password in the URL"},
		{sink + "{from: s, postgres: {table: t, dsn: password=hunter2}}", "", "password in the dsn"},
		{"vars: {v: null}\n" + headerSource("Authorization: 'Bearer ${v}'"), "hunter2", `"Authorization"`},
		{"vars: {v: hunter2}\n" + headerSource("Private-Token: '${v}'"), "", `"Private-Token"`},
		{"vars: {v: 'https://h'}\n" + urlSource("${v}"), "https://u:hunter2@h", "password in the URL"},
		{"vars: {v: 'password=hunter2'}\n" + dsnSource("${v}"), "host=h", "password in the dsn"},
		{"vars: {v: null}\n" + urlSource("https://u:hunter2@${v}/a.csv"), "", "password in the URL"},
		{source("{url: 'https://u:hunter2@h', formt: csv}"), "", "password in the URL"},
	} {
		parsed, loadErr := parse(c.text)
		settings := map[string]string{}
		if c.setting != "" {
			settings["v"] = c.setting
		}
		err := parsed.CheckCredentials(settings)
		if list, _ := errors.AsType[diag.List](err); len(list) != 1 {
			t.Errorf("%s\nexpected one diagnostic, got %v", c.text, err)
			continue
		}
		message := errors.Join(err, loadErr).Error()
		if !strings.Contains(message, c.expected) || !strings.Contains(message, "${env.NAME}") || strings.Contains(message, "hunter2") {
			t.Errorf("%s\nexpected %s and no secret, got %s", c.text, c.expected, message)
		}
	}
}

func TestOrdinaryAddressesAreAccepted(t *testing.T) {
	for _, text := range []string{
		urlSource("https://h:8080/a@b.csv?author=ann&key=id&sort_key=id&page_token=2&max_tokens=9&token_type=x&design=a&to=a@b"),
		urlSource("https://[::1]/a@b.csv?token="),
		urlSource("https://h:${env.PORT}/token=1/a@b.csv"),
		urlSource("https://u:${env.P}@h/a.csv?token=${env.T}&x=1"),
		urlSource("https://${env.TOKEN}@h/a.csv"),
		urlSource("s3://b/a?token=1"),
		headerSource("Authorization: 'Bearer ${env.T}', Accept: text/csv, X-Author: ann, Idempotency-Key: 7"),
		dsnSource("postgres://u@a:5432,b:5432/db?password=${env.P}&application_name=a@b"),
		dsnSource("host=h password='${env.P}' passfile=/p sslkey=/k options='-c password=x'"),
		dsnSource("${env.DSN}?password=${env.P}&sslmode=require"),
		"vars: {v: null}\n" + headerSource("Authorization: 'Bearer ${v}'"),
	} {
		parsed, err := parse(text)
		if err := errors.Join(err, parsed.CheckCredentials(nil)); err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
}
