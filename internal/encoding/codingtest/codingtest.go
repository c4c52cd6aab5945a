// Package codingtest helps tests make text and read it back as a client would.
package codingtest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Text returns size bytes that compress well, and are the same for a seed.
func Text(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "<li id=\"item-%d\" class=\"row%d\">%x</li>\n", random.IntN(500), random.IntN(3), random.IntN(1<<12))
	}
	return text[:size]
}

// Noise returns size bytes that do not compress.
func Noise(size int) []byte {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return noise
}

// NewReader decodes r by the value of its Content-Encoding. Like a browser, it
// reads one gzip member and refuses a zstd window over 8 MiB.
func NewReader(coding string, r io.Reader) (io.Reader, error) {
	switch coding {
	case "":
		return r, nil
	case "br":
		return brotli.NewReader(r), nil
	case "zstd":
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
	case "gzip":
		member, err := gzip.NewReader(r)
		if err == nil {
			member.Multistream(false)
		}
		return member, err
	}
	return nil, fmt.Errorf("unknown coding %q", coding)
}

// Decode returns all that encoded yields, also if it is cut short.
func Decode(coding string, encoded []byte) ([]byte, error) {
	r, err := NewReader(coding, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
