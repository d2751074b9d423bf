package remote

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// The server's ETags cover only the body, so a page can gain or lose a link under one ETag.
func TestUnmodifiedPagesAreNotDownloaded(t *testing.T) {
	for _, behavior := range []string{"repeats links", "answers HEAD", "neither"} {
		var bodies []string
		server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.URL.Query().Get("page"))
			if page >= len(bodies) || r.Method == http.MethodHead && behavior != "answers HEAD" {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			etag := strconv.Quote(bodies[page])
			isUnmodified := r.Header.Get("If-None-Match") == etag
			if page+1 < len(bodies) && (!isUnmodified || behavior == "repeats links") {
				w.Header().Set("Link", fmt.Sprintf("<?page=%d>; rel=next", page+1))
			}
			if w.Header().Set("ETag", etag); isUnmodified {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			fmt.Fprint(w, bodies[page])
		})
		steps := [][2]string{{"a b", "a|b"}, {"a b", "-|-"}, {"a c", "-|c"}, {"d c", "d|-"}, {"d c e", "-|c|e"}, {"d c", "-|c"}}
		if behavior == "neither" {
			steps = append(steps[:4], [2]string{"d", "d"})
		}
		var versions map[int]string
		for _, step := range steps {
			bodies = strings.Fields(step[0])
			actual, current, err := downloadPages(t, server, nil, versions)
			if versions = current; actual != step[1] || err != nil {
				t.Fatalf("%s, pages %q: got %q, %v; expected %q", behavior, step[0], actual, err, step[1])
			}
		}
	}
}

func TestETagIsValidForOneURL(t *testing.T) {
	target := "/a"
	server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		switch {
		case r.URL.Path == "/latest":
			http.Redirect(w, r, target, http.StatusFound)
		case r.Header.Get("If-None-Match") != "":
			w.WriteHeader(http.StatusNotModified)
		default:
			fmt.Fprint(w, r.URL.Path)
		}
	})
	_, versions, _ := downloadPages(t, server+"/latest", nil, nil)
	target = "/b"
	for _, path := range []string{"/latest", "/b"} {
		if actual, _, err := downloadPages(t, server+path, nil, versions); actual != "/b" {
			t.Errorf("%s: got %q, %v", path, actual, err)
		}
	}
}

func TestVersionOmitsSecretLinks(t *testing.T) {
	server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"1"`); r.URL.RawQuery == "" {
			w.Header().Set("Link", "<?key=secret>; rel=next")
		}
	})
	if _, versions, err := downloadPages(t, server, nil, nil); len(versions) != 2 || strings.Contains(fmt.Sprint(versions), "secret") {
		t.Fatal(versions, err)
	}
}
