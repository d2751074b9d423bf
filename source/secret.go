package source

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"edk/template"
)

// Variables are what ${name} and ${env.NAME} stand for.
type Variables struct {
	Vars template.Vars
	Env  func(name string) (string, bool) // nil is os.LookupEnv
}

// Expanded is a pattern with its variables filled in. What came from the
// environment is secret: it is never stored or printed.
type Expanded struct{ template.Expanded }

// Expand fills in a pattern's variables.
func (v Variables) Expand(p template.Pattern) (Expanded, error) {
	if v.Env == nil {
		v.Env = os.LookupEnv
	}
	e, err := p.Expand(v.Vars, v.Env)
	return Expanded{e}, err
}

// Redact returns an error about a path with ${env.NAME} in place of its value.
func (e Expanded) Redact(err error) error { return redact(err, e.listEncodings(false)) }

// RedactAddresses is Redact for URLs, connection strings and headers, which
// drivers split: it also redacts each component, such as a user or a host.
func RedactAddresses(err error, addresses ...Expanded) error {
	var all []template.Secret
	for _, e := range addresses {
		all = append(all, e.listEncodings(true)...)
	}
	return redact(err, all)
}

// addressSyntax matches the parts of an address that are no secret: its scheme, and the names of its settings.
var addressSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w+://|(^|[ ?&])[a-z_]+ *=([^=])`) })

// listEncodings returns each form in which a message might contain a secret.
func (e Expanded) listEncodings(withComponents bool) (all []template.Secret) {
	for _, s := range e.Secrets {
		values := []string{s.Value, filepath.Clean(s.Value)}
		if withComponents {
			bare := addressSyntax().ReplaceAllString(s.Value, " $2")
			values = append(values, strings.FieldsFunc(bare, func(r rune) bool { return strings.ContainsRune(" \t\r\n/\\:@?&=#,;()'\"[]", r) })...)
		}
		for _, v := range values {
			plain, _ := url.PathUnescape(v)
			quoted := strconv.Quote(v)
			for _, form := range []string{v, plain, strings.ToLower(v), quoted[1 : len(quoted)-1], url.QueryEscape(v), url.PathEscape(v), (&url.URL{Path: v}).EscapedPath()} {
				if strings.Trim(form, "./") != "" {
					all = append(all, template.Secret{Shown: s.Shown, Value: form})
				}
			}
		}
		all = append(all, template.Secret{Shown: s.Shown, Value: s.Shown}, template.Secret{Shown: e.Shown, Value: e.Real})
	}
	return all
}

func redact(err error, secrets []template.Secret) error {
	if err == nil || len(secrets) == 0 {
		return err
	}
	slices.SortStableFunc(secrets, func(a, b template.Secret) int { return cmp.Compare(len(b.Value), len(a.Value)) })
	text := err.Error()
	var out strings.Builder
	for at := 0; at < len(text); {
		i := slices.IndexFunc(secrets, func(s template.Secret) bool { return matchesAt(text, at, s.Value) })
		if i < 0 {
			out.WriteByte(text[at])
			at++
		} else {
			out.WriteString(secrets[i].Shown)
			at += len(secrets[i].Value)
		}
	}
	if out.String() == text {
		return err
	}
	return &redactedError{out.String(), err}
}

// matchesAt reports whether text has value at offset at. A short value must be
// a whole word, or a secret "e" would match in every message.
func matchesAt(text string, at int, value string) bool {
	const minSubstringLength = 6
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && ('0' <= text[i] && text[i] <= '9' || 'a' <= text[i]|0x20 && text[i]|0x20 <= 'z')
	}
	end := at + len(value)
	return value != "" && strings.HasPrefix(text[at:], value) &&
		(len(value) >= minSubstringLength || (!inWord(at-1) || !inWord(at)) && (!inWord(end-1) || !inWord(end)))
}

// A redactedError matches what its cause matches under errors.Is, but does not expose the cause.
type redactedError struct {
	text  string
	cause error
}

func (s *redactedError) Error() string        { return s.text }
func (s *redactedError) Is(target error) bool { return errors.Is(s.cause, target) }

// ResolvePath returns the expanded path, joined to dir if it is relative.
func (e Expanded) ResolvePath(dir string) string {
	if filepath.IsAbs(e.Real) {
		return filepath.Clean(e.Real)
	}
	return filepath.Join(dir, e.Real)
}
