package kernel

// PackBits returns the word whose bit i is bools[i], for up to 64 values that are 0 or 1.
func PackBits(bools []int64) (word uint64) {
	for i, b := range bools {
		word |= uint64(b&1) << (i & 63)
	}
	return word
}

// Blend sets out[i] to a[i] where bit i of mask is set, and to b[i] elsewhere. An input of length 1 is broadcast.
func Blend(out []int64, mask []uint64, a, b []int64) {
	strideA, strideB := int(toBit(len(a) > 1)), int(toBit(len(b) > 1))
	for i := range out {
		x, y := a[i*strideA], b[i*strideB]
		out[i] = y ^ (x^y)&-int64(mask[i>>6]>>(i&63)&1)
	}
}
