//go:build !linux

package gctune

func preferHugePages(int64) {}
