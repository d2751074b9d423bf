//go:build !linux

package source

func getBirthTime(string) int64 { return 0 }
