//go:build !amd64

package csv

func computeMasks(out []masks, data []byte, delimiter, eol byte) (ascii bool) {
	return computeMasksPortable(out, data, delimiter, eol)
}

func listDelimiters(out []int32, blocks []masks, base int32) int {
	return listDelimitersPortable(out, blocks, base)
}
