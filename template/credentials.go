package template

import (
	"net/url"
	"regexp"
	"strings"
	"sync"

	"edk/internal/diag"
	"edk/internal/text"
)

// envMarker replaces each ${env.NAME} in a pattern that is checked for credentials.
const envMarker = "\x00"

var (
	credentialName = lazyRegexp(`(?i)(pass(word|wd|phrase)|secret|token|authorization|authentication|credentials?|signature|cookie|session.?id|` +
		`(api|app|access|account|auth|client|functions|license|private|secret|subscription).?key|(^|[-_.])(auth|jwt|pass|pwd|sig))$`)
	paginationName = lazyRegexp(`(?i)(page|next|continuation|cursor|skip|sync).?token$`)
	// generatedKey tells key=AIzaSyD4… from key=id.
	generatedKey = lazyRegexp(`^[\w-]{20,}$`)
	portSuffix   = lazyRegexp(`(^[^:]*|\]|:[0-9\x00]*)$`)
	// dsnSetting is libpq's keyword = value, where value may be in single quotes.
	dsnSetting = lazyRegexp(`(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|((?:\\.|\S)*))`)
)

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// CheckCredentials rejects each credential that does not come from ${env.NAME}, because a version stores the
// template's text and the settings of its variables. It marks the declaration Broken, so that nothing connects
// with the credential, and redacts the lines that may contain it.
func (t *Template) CheckCredentials(settings map[string]string) error {
	c := credentialChecker{vars: map[string]*Var{}, settings: settings}
	for _, v := range t.Vars {
		c.vars[v.Name.Text] = v
	}
	for _, s := range t.Sources {
		c.check(&s.Decl, s.URL, findURLCredential)
		c.checkHeaders(&s.Decl, s.Headers)
		if s.Postgres != nil {
			c.check(&s.Decl, s.Postgres.DSN, findDSNCredential)
		}
		if s.MySQL != nil {
			c.check(&s.Decl, s.MySQL.DSN, findMySQLCredential)
		}
	}
	for _, s := range t.Sinks {
		c.check(&s.Decl, s.URL, findURLCredential)
		if s.Postgres != nil {
			c.check(&s.Decl, s.Postgres.DSN, findDSNCredential)
		}
		if s.MySQL != nil {
			c.check(&s.Decl, s.MySQL.DSN, findMySQLCredential)
		}
	}
	if t.Notify != nil {
		decl := &Decl{Name: Name{Text: "notify"}}
		c.check(decl, t.Notify.URL, findURLCredential)
		c.checkHeaders(decl, t.Notify.Headers)
	}
	return c.errs.Err()
}

func (c *credentialChecker) checkHeaders(decl *Decl, headers []Entry[Pattern]) {
	for _, header := range headers {
		c.check(decl, header.Value, func(value string) string {
			if isStoredCredential(header.Name.Text, value) {
				return "header " + quoteTruncated(header.Name.Text)
			}
			return findURLCredential(value)
		})
	}
}

type credentialChecker struct {
	vars     map[string]*Var
	settings map[string]string
	errs     diag.List
}

// check reports the credential that find describes, if any, in the expansion of pattern.
func (c *credentialChecker) check(decl *Decl, pattern Pattern, find func(expanded string) string) {
	parts, _ := pattern.parts() // Load has reported a syntax error
	credential := find(c.expand(parts, c.settings))
	if credential == "" { // a default is stored even when a setting overrides it
		credential = find(c.expand(parts, nil))
	}
	if credential == "" {
		return
	}
	decl.Broken = true
	pattern.Pos.RedactLine()
	for _, part := range parts {
		if v := c.vars[part.text]; part.kind == varPart && v != nil {
			v.Name.Pos.RedactLine()
		}
	}
	c.errs.Addf(pattern.Pos, "%s: the %s would be stored in the workspace, like all template text and --var values", quoteTruncated(decl.Name.Text), credential).
		Hintf("put the secret in an environment variable, write ${env.NAME} in its place, and deploy the template")
}

// expand substitutes each variable's setting, or else its default.
func (c *credentialChecker) expand(parts []part, settings map[string]string) string {
	var expanded []byte
	for _, part := range parts {
		setting, isSet := settings[part.text]
		switch v := c.vars[part.text]; {
		case part.kind == textPart:
			expanded = append(expanded, part.text...)
		case part.kind == envPart:
			expanded = append(expanded, envMarker...)
		case isSet:
			expanded = append(expanded, setting...)
		case v != nil && !v.Default.IsNull(0):
			expanded = text.Append(expanded, v.Default, 0)
		}
	}
	return string(expanded)
}

// isStoredCredential reports whether a header, URL parameter or DSN setting is a credential that is not from the
// environment. Text beside an ${env.NAME}, such as "Bearer ", is accepted except in a password.
func isStoredCredential(name, value string) bool {
	switch {
	case strings.HasSuffix(strings.ToLower(name), "password"):
		return strings.Trim(value, envMarker) != ""
	case strings.Contains(value, envMarker):
		return false
	case strings.EqualFold(name, "key"):
		return generatedKey().MatchString(value) && strings.ContainsAny(value, "0123456789")
	}
	value = strings.TrimSpace(value)
	return value != "" && value != "Bearer" && credentialName().MatchString(name) && !paginationName().MatchString(name)
}

// findURLCredential describes the first stored credential in address, or returns "". It does not use url.Parse,
// which rejects envMarker and unescaped passwords.
func findURLCredential(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	user, password, _ := strings.Cut(extractUserinfo(rest), ":")
	if isStoredCredential("password", password) {
		return "password in the URL"
	}
	// With no password, the user name is all that HTTP authenticates with.
	if password == "" && strings.HasPrefix(strings.ToLower(scheme), "http") && isStoredCredential("token", user) {
		return "token in the URL's user name"
	}
	if strings.EqualFold(scheme, "s3") { // an object's key has no query
		return ""
	}
	_, query, _ := strings.Cut(address, "?")
	if query == "" && strings.HasPrefix(address, envMarker) { // the variable may contain the "?"
		query = address
	}
	for _, parameter := range strings.FieldsFunc(query, func(r rune) bool { return strings.ContainsRune("?&;#", r) }) {
		name, value, _ := strings.Cut(parameter, "=")
		if unescaped, err := url.QueryUnescape(name); err == nil {
			name = unescaped
		}
		if isStoredCredential(name, value) {
			return "URL parameter " + quoteTruncated(name)
		}
	}
	return ""
}

// extractUserinfo returns the USER:PASSWORD in the part of a URL that follows "://".
func extractUserinfo(rest string) string {
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	if !strings.Contains(authority, "@") && !portSuffix().MatchString(authority) {
		authority = rest // the password contains an unescaped delimiter
	}
	return authority[:max(strings.LastIndex(authority, "@"), 0)]
}

// findDSNCredential is findURLCredential for both forms of a PostgreSQL connection string.
func findDSNCredential(dsn string) string {
	prefix, _, _ := strings.Cut(dsn, "=")
	if strings.Contains(prefix, "://") || strings.ContainsAny(prefix, "?&") {
		return findURLCredential(dsn)
	}
	for _, match := range dsnSetting().FindAllStringSubmatch(dsn, -1) {
		if isStoredCredential(match[1], match[2]+match[3]) {
			return match[1] + " in the dsn"
		}
	}
	return ""
}

// findMySQLCredential is findURLCredential for a URL, or for USER:PASSWORD@tcp(HOST)/DATABASE, in which nothing is escaped.
func findMySQLCredential(dsn string) string {
	if !strings.HasPrefix(dsn, "mysql://") {
		userinfo := dsn[:max(strings.LastIndex(dsn, "@"), 0)]
		if _, password, _ := strings.Cut(userinfo, ":"); isStoredCredential("password", password) {
			return "password in the dsn"
		}
	}
	return findURLCredential(dsn)
}
