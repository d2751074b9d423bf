package mysql

import (
	"strings"
	"testing"
)

func TestParseDSNAcceptsBothForms(t *testing.T) {
	for _, dsn := range []string{
		"mysql://ann:p%40ss%2Fword@db.example/shop",
		"mysql://ann:p%40ss%2Fword@db.example:3306/shop?multiStatements=true&allowAllFiles=true",
		"ann:p@ss/word@tcp(db.example:3306)/shop?parseTime=true",
	} {
		config, err := parseDSN(dsn)
		if err != nil {
			t.Fatalf("%s: %v", dsn, err)
		}
		if actual := strings.Join([]string{config.User, config.Passwd, config.Addr, config.DBName}, " "); actual != "ann p@ss/word db.example:3306 shop" {
			t.Errorf("%s: parsed as %s", dsn, actual)
		}
		if config.MultiStatements || config.AllowAllFiles || config.ParseTime || config.TLS == nil {
			t.Errorf("%s: unexpected options in %+v", dsn, config)
		}
	}
}

func TestInvalidDSNIsNotQuoted(t *testing.T) {
	for _, dsn := range []string{"mysql://ann:hunter2%@db/shop", "ann:hunter2@db", "ann@tcp(db)/shop?timeout=hunter2"} {
		if _, err := parseDSN(dsn); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: error is %v", dsn, err)
		}
	}
}
