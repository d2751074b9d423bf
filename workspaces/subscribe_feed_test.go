package workspaces

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFeedComputesEachDiffOnceAndBoundsItsCache(t *testing.T) {
	root := &Root{Dir: t.TempDir()}
	path := filepath.Join(root.Dir, "template.yaml")
	if err := os.WriteFile(path, []byte("sources: {t: {value: [{n: 1}]}}"), 0o666); err != nil {
		t.Fatal(err)
	}
	var diffs []*sharedDiff
	var feed *changeFeed
	for range 2 {
		w, _ := root.Workspace("w") // the name is valid
		if _, err := w.Deploy(t.Context(), root.Project(path), DeployOptions{Create: true}); err != nil {
			t.Fatal(err)
		}
		s, err := w.Subscribe(t.Context(), "t", "0")
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		feed = s.feed
		diff := feed.acquireDiff(s.position)
		<-diff.ready
		feed.releaseDiff(diff)
		diffs = append(diffs, diff)
	}
	if diffs[0] != diffs[1] || diffs[0].err != nil {
		t.Errorf("got the diffs %+v and %+v, expected one", diffs[0], diffs[1])
	}
	const maxDiffCount = maxIdleDiffBytes / diffOverheadBytes
	feed.cancel(nil)
	feed.goroutines.Wait()
	for number := range 2 * maxDiffCount {
		feed.releaseDiff(feed.addDiff(diffKey{fromNumber: number}))
	}
	if len(feed.diffs) != maxDiffCount {
		t.Errorf("the cache has %d diffs, expected %d", len(feed.diffs), maxDiffCount)
	}
}
