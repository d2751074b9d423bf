package build

import (
	"os"
	"path/filepath"

	"edk/template"
	"edk/workspaces/internal/catalog"
)

// getDownloadDir returns the directory that caches the downloads of source s, or "" if it needs none.
func (b *Build) getDownloadDir(s *template.Source) string {
	if b.DownloadDir == "" || !s.URL.Given() || s.Accumulates() {
		return ""
	}
	return filepath.Join(b.DownloadDir, catalog.Hash([]byte(s.Name.Text)))
}

// removeUnusedDownloads removes the cached downloads of the sources that are gone, or that must be read from scratch.
func (b *Build) removeUnusedDownloads() {
	entries, _ := os.ReadDir(b.DownloadDir) // there is usually no such directory
	if len(entries) == 0 {
		return
	}
	isUsed := map[string]bool{}
	for _, s := range b.sources {
		isUsed[b.getDownloadDir(s.Decl.Source)] = !b.Full && !namesStream(b.Head, s.old, b.Reload)
	}
	for _, entry := range entries {
		if dir := filepath.Join(b.DownloadDir, entry.Name()); !isUsed[dir] {
			_ = os.RemoveAll(dir) // the next deploy tries again
		}
	}
}
