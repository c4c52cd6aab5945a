package section

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"golang.org/x/net/http2/hpack"
)

const (
	shortestCode = 5
	// quickBits covers the codes of all that is usual in a URL.
	quickBits = 10
)

// symbol is a byte, and the length of its code.
type symbol struct{ value, bits uint8 }

// code is a symbol's bits, from the top of a word.
type code struct {
	start uint32
	symbol
}

// The codes of RFC 7541, in order, are read off the hpack package's encoder. Its
// decoder walks a tree through a pooled buffer, and took a sixteenth of a cache hit.
var codes, quickSymbols = func() (all [256]code, quick [1 << quickBits]symbol) {
	for c := range all {
		eight := hpack.AppendHuffmanString(nil, strings.Repeat(string([]byte{byte(c)}), 8))
		bits := len(eight)
		start := binary.BigEndian.Uint32(eight) >> (32 - bits) << (32 - bits)
		all[c] = code{start, symbol{byte(c), uint8(bits)}}
		for i := 0; bits <= quickBits && i < 1<<(quickBits-bits); i++ {
			quick[int(start>>(32-quickBits))+i] = all[c].symbol
		}
	}
	slices.SortFunc(all[:], func(a, b code) int { return cmp.Compare(a.start, b.start) })
	return all, quick
}()

// appendDecoded returns nil if the string is invalid.
func appendDecoded(s, coded []byte) []byte {
	var window uint64 // the next bits, from the top
	for have := 0; ; {
		for ; have <= 56 && len(coded) > 0; have, coded = have+8, coded[1:] {
			window |= uint64(coded[0]) << (56 - have)
		}
		for have >= 32 || len(coded) == 0 {
			next := quickSymbols[window>>(64-quickBits)]
			if next.bits == 0 {
				next = rareSymbol(uint32(window >> 32))
			}
			if int(next.bits) > have {
				if have < 8 && window == ^(^uint64(0)>>have) { // padding is a few ones
					return s
				}
				return nil
			}
			s, window, have = append(s, next.value), window<<(next.bits&63), have-int(next.bits)
		}
	}
}

// rareSymbol gives the code for the end, which no string may have, an endless length.
func rareSymbol(word uint32) symbol {
	c := codes[sort.Search(len(codes), func(i int) bool { return codes[i].start > word })-1]
	if (word^c.start)>>(32-c.bits) != 0 {
		return symbol{bits: 0xff}
	}
	return c.symbol
}
