package csv

import "golang.org/x/sys/cpu"

func computeMasks(out []masks, data []byte, delimiter, eol byte) (ascii bool) {
	if cpu.X86.HasAVX2 {
		return markAVX2(&out[0], &data[:len(out)*blockSize][0], len(out), delimiter, eol)
	}
	return computeMasksPortable(out, data, delimiter, eol)
}

func listDelimiters(out []int32, blocks []masks, base int32) int {
	if cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT {
		return listBMI(&out[:len(blocks)*blockSize][0], &blocks[0], len(blocks), base)
	}
	return listDelimitersPortable(out, blocks, base)
}

//go:noescape
func markAVX2(out *masks, data *byte, blocks int, delimiter, eol byte) (ascii bool)

//go:noescape
func listBMI(out *int32, blocks *masks, count int, base int32) int
