package section

import (
	"testing"

	"golang.org/x/net/http2/hpack"
)

func FuzzHuffman(f *testing.F) {
	every := make([]byte, 256)
	for c := range every {
		every[c] = byte(c)
		f.Add([]byte{byte(c)})
		f.Add([]byte{0xff, 0xff, 0xff, byte(c)})
	}
	f.Add(every)
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, p []byte) {
		if got := appendDecoded([]byte{}, hpack.AppendHuffmanString(nil, string(p))); got == nil || string(got) != string(p) {
			t.Errorf("%q comes back as %q", p, got)
		}
		want, err := hpack.HuffmanDecodeToString(p)
		if got := appendDecoded([]byte{}, p); (got == nil) != (err != nil) || string(got) != want {
			t.Errorf("%x gives %q, want %q, %v", p, got, want, err)
		}
	})
}
