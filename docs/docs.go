// Package docs holds the manual, so that edk mcp gives assistants the same text that people read.
package docs

import "embed"

// Pages has each page as Markdown.
//
//go:embed *.md
var Pages embed.FS
