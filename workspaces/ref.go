package workspaces

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"edk/internal/text"
	"edk/store"
)

const head = "HEAD"

// resolve returns the version that ref names. HEAD of a new workspace is version 0.
func (s *session) resolve(ref string) (store.Version, error) {
	base, back, err := splitAncestry(ref)
	if err != nil {
		return store.Version{}, err
	}
	v, err := s.resolveBase(base)
	switch {
	case err != nil || back == 0:
		return v, err
	case v.Number == 0:
		return v, s.newUndeployedError()
	case back >= v.Number:
		return v, notFoundErrorf("there is no version %s: %s is version %d", ref, cmp.Or(base, head), v.Number)
	}
	return s.findVersion(v.Number - back)
}

// splitAncestry splits ref into its base and the number of versions that its ^ and ~N suffixes go back.
func splitAncestry(ref string) (base string, back int, err error) {
	for base = ref; ; {
		at := strings.LastIndexAny(base, "^~")
		if at < 0 {
			return base, back, nil
		}
		n := uint64(1)
		if count := base[at+1:]; count != "" {
			if n, err = strconv.ParseUint(count, 10, 30); err != nil || base[at] == '^' {
				return "", 0, newErrorf("%q is not a version", ref).Hintf(refHint)
			}
		}
		base, back = base[:at], back+int(n)
	}
}

const refHint = "give a number, a tag, HEAD, HEAD^, HEAD~2 or a time such as 2021-04-05T12:00:00Z"

func (s *session) resolveBase(ref string) (store.Version, error) {
	if ref == "" || ref == head {
		return s.store.Latest()
	}
	if number, err := strconv.Atoi(ref); err == nil {
		return s.findVersion(number)
	}
	versions, err := s.store.Versions()
	if err != nil {
		return store.Version{}, err
	}
	if t, ok := ParseTime(ref); ok {
		return findVersionAt(versions, t)
	}
	names := []string{head}
	for _, v := range versions {
		if slices.Contains(v.Tags, ref) {
			return v, nil
		}
		names = append(names, v.Tags...)
	}
	failure := notFoundErrorf("there is no version or tag %q in the workspace %q", ref, s.Name).Hintf(refHint)
	if len(names) > 1 {
		failure.Suggest(ref, names)
	}
	return store.Version{}, failure
}

func (s *session) findVersion(number int) (store.Version, error) {
	v, err := s.store.Version(number)
	if errors.Is(err, store.ErrNoVersion) {
		return v, notFoundErrorf("%w", err).Hintf("workspace log lists the versions")
	}
	return v, err
}

// ParseTime reads a timestamp, or a date as its UTC midnight.
func ParseTime(ref string) (time.Time, bool) {
	if micros, nanos, ok := text.ParseTimestamp([]byte(ref)); ok {
		return time.UnixMicro(micros).Add(time.Duration(nanos)).UTC(), true
	}
	t, err := time.Parse(time.DateOnly, ref)
	return t, err == nil
}

// findVersionAt returns the version that was the latest at a time.
func findVersionAt(versions []store.Version, t time.Time) (store.Version, error) {
	when := t.Format(time.RFC3339Nano)
	for i, v := range slices.Backward(versions) {
		if v.Time.After(t) {
			continue
		}
		if i+1 < len(versions) && versions[i+1].Number != v.Number+1 && !v.Time.Equal(t) {
			return v, notFoundErrorf("the version of %s may be one that gc dropped", when).
				Hintf("the nearest kept ones are %d and %d", v.Number, versions[i+1].Number)
		}
		return v, nil
	}
	return store.Version{}, notFoundErrorf("no version is as old as %s", when).Hintf("workspace log lists the versions")
}

// checkTag rejects a name that could be parsed as another kind of ref.
func checkTag(name string) error {
	_, isTime := ParseTime(name)
	if !isValidName(strings.ReplaceAll(name, "/", "_")) || strings.Trim(name, "0123456789") == "" || strings.EqualFold(name, head) || isTime {
		return newErrorf("%q cannot be a tag", name).
			Hintf("use letters, digits, dots, dashes, slashes and underscores, and nothing that reads as a number, a time or HEAD")
	}
	return nil
}
