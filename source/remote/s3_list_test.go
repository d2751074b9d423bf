package remote

import (
	"crypto/rand"
	"strings"
	"testing"

	"edk/source/internal/formattest"
)

func TestGlob(t *testing.T) {
	defer func(original int) { listPageSize = original }(listPageSize)
	listPageSize = 2
	root, err := ParseObject(formattest.Bucket(t) + "/" + rand.Text())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.csv", "a1.csv", "a[1].csv", "b.txt", ".hidden.csv", "k=é +/c.csv", "k=2/d/e.csv", ".tmp/f.csv"} {
		if _, err := root.WithKey(root.Key+"/"+name).Upload(t.Context(), createFile(t, name), UploadOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, expected := range map[string]string{
		"*.csv": "a.csv,a1.csv,a[1].csv", "**/*.csv": "a.csv,a1.csv,a[1].csv,k=2/d/e.csv,k=é +/c.csv", "k=*/*.csv": "k=é +/c.csv",
		"a[1].csv": "a[1].csv", "a[0-9].csv": "a1.csv", "{a,b}.*": "a.csv,b.txt", ".tmp/*": ".tmp/f.csv", ".*": ".hidden.csv", "z.csv": "", "z*": "",
	} {
		entries, err := root.WithKey(root.Key + "/" + pattern).Glob(t.Context())
		var names []string
		for _, entry := range entries {
			names = append(names, strings.TrimPrefix(entry.Key, root.Key+"/"))
			if _, err := root.WithKey(entry.Key).Download(t.Context(), entry.ETag, &Spool{File: createFile(t, "")}); err != nil || entry.ETag == "" {
				t.Errorf("%v: %v", entry, err)
			}
		}
		if actual := strings.Join(names, ","); actual != expected || err != nil {
			t.Errorf("%s: got %q, %v; expected %q", pattern, actual, err, expected)
		}
	}
	_, err = root.WithKey(root.Key+"/a.csv").Download(t.Context(), "stale", &Spool{File: createFile(t, "")})
	formattest.AssertError(t, err, "changed while")
}
