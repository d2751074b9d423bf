package workspaces_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"edk/workspaces"
)

func TestOnlyChangedPagesAreDownloaded(t *testing.T) {
	var mutex sync.Mutex
	values, downloads := []int{1, 2, 3}, make([]int, 3)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		page, _ := strconv.Atoi(r.FormValue("page"))
		if page+1 < len(values) {
			w.Header().Set("Link", fmt.Sprintf(`</rows.csv?page=%d>; rel="next"`, page+1))
		}
		etag := fmt.Sprintf(`"%d"`, values[page])
		if r.Method == http.MethodGet && r.Header.Get("If-None-Match") != etag {
			downloads[page]++
		}
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "rows.csv", time.Time{}, strings.NewReader(fmt.Sprintf("n\n%d\n", values[page])))
	}))
	defer server.Close()
	d := newTestProject(t, "sources: {rows: {url: '"+server.URL+"/rows.csv'}}")
	deployWithFirstValue := func(value int, options workspaces.DeployOptions, expectedDownloads string) {
		t.Helper()
		mutex.Lock()
		values[0] = value
		clear(downloads)
		mutex.Unlock()
		_, err := d.tryDeploy(options)
		d.requireNoError(err)
		d.requireEqual(d.getCSV("rows"), fmt.Sprintf("key,n 0,%d 1,2 2,3", value))
		d.requireEqual(fmt.Sprint(downloads), expectedDownloads)
	}
	listCachedFiles := func() []string {
		paths, err := filepath.Glob(filepath.Join(d.dir, ".edk/.downloads/*/*/*"))
		d.requireNoError(err)
		return paths
	}
	deployWithFirstValue(1, workspaces.DeployOptions{}, "[1 1 1]")
	deployWithFirstValue(10, workspaces.DeployOptions{}, "[1 0 0]")
	d.requireEqual(fmt.Sprint(len(listCachedFiles())), "3")

	for _, path := range listCachedFiles() {
		d.requireNoError(os.WriteFile(path, []byte("n\n9\n0123456789abcdef"), 0o600))
	}
	deployWithFirstValue(11, workspaces.DeployOptions{}, "[1 1 1]")
	deployWithFirstValue(11, workspaces.DeployOptions{Full: true}, "[1 1 1]")

	d.project.Text = "sources: {other: {value: 1}}"
	d.deploy()
	d.requireEqual(fmt.Sprint(listCachedFiles()), "[]")
}
