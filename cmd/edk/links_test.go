package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestLinksResolve(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#\s]*)(#[^)]*)?\)`)
	code := regexp.MustCompile("`[^`]*`")
	for _, pattern := range []string{"*.md", "*/*.md", "examples/*/*.md"} {
		pages, _ := filepath.Glob(filepath.Join(repository, pattern))
		for _, page := range pages {
			for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(stripCodeBlocks(t, page), ""), -1) {
				target := page
				if found[1] != "" {
					target = filepath.Join(filepath.Dir(page), found[1])
				}
				if _, err := os.Stat(target); err != nil || found[2] != "" && !anchors(stripCodeBlocks(t, target))[found[2]] {
					t.Errorf("%s: nothing is at %s%s", page, found[1], found[2])
				}
			}
		}
	}
}

// stripCodeBlocks returns a page without its code blocks.
func stripCodeBlocks(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return fencePattern.ReplaceAllString(string(page), "")
}

func anchors(page string) map[string]bool {
	found, punctuation := map[string]bool{}, regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		found["#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")] = true
	}
	return found
}
