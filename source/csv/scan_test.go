package csv

import (
	"math/rand/v2"
	"slices"
	"testing"

	"edk/source/infer"
)

func randomText(random *rand.Rand, alphabet string, n int) []byte {
	data := make([]byte, n, n+infer.Padding)
	for i := range data {
		data[i] = alphabet[random.IntN(len(alphabet))]
	}
	return data
}

func TestPortableKernelsMatchAssembly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		data := randomText(random, ",\"\nabcdefgh\x00\xac\xa2"[:1+random.IntN(14)], 3*blockSize)
		var got, expected [3]masks
		if computeMasks(got[:], data, ',', '\n') != computeMasksPortable(expected[:], data, ',', '\n') || got != expected {
			t.Fatalf("%q is marked %x, expected %x", data, got, expected)
		}
		var a, b [3 * blockSize]int32
		if !slices.Equal(a[:listDelimiters(a[:], got[:], 7)], b[:listDelimitersPortable(b[:], got[:], 7)]) {
			t.Fatalf("%q is listed %v, expected %v", data, a, b)
		}
	}
}

// rowEnds is the obvious state machine.
func rowEnds(data []byte) (cells []int32, last int) {
	inside, opens := false, true
	for i, c := range data {
		switch {
		case inside:
			inside, opens = c != '"', true
		case c == '"':
			inside = opens
		default:
			if opens = c == ',' || c == '\n'; opens {
				cells = append(cells, int32(i))
			}
			if c == '\n' {
				last = i + 1
			}
		}
	}
	return cells, last
}

func TestQuotesAnywhere(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		data := randomText(random, "\",\n\"aaaaaaaaaaaa"[:3+random.IntN(13)], random.IntN(20_000))
		cells, last := rowEnds(data)
		if got := findRowBoundary(data, ',', '\n'); got != last {
			t.Fatalf("cut at %d, expected %d", got, last)
		}
		s := scanner{data: data[:last], syntax: syntax{delimiter: ',', eol: '\n'}}
		s.scan(0, 0, last)
		if n, _ := slices.BinarySearch(cells, int32(last)); !slices.Equal(s.ends[1:], cells[:n]) {
			t.Fatalf("the cells of %q end at %v", data, s.ends)
		}
	}
}
