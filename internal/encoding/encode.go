package encoding

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// storedWindow is 1 MiB, as a power of two. Browsers refuse zstd windows over
	// 8 MiB (RFC 9659).
	storedWindow = 20
	// turn is how much is compressed before other goroutines get the thread.
	turn = 32 << 10
)

// encoder is what the libraries' writers have in common.
type encoder interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// must is for constructors that fail only on invalid options.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var thorough = [Codings]sync.Pool{
	Zstd: {New: func() any {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression),
			zstd.WithWindowSize(1<<storedWindow), zstd.WithEncoderConcurrency(1)))
	}},
	Brotli: {New: brotliAt(5, storedWindow)},
	Gzip:   {New: func() any { return must(gzip.NewWriterLevel(nil, 8)) }},
}

// encoding bounds the bodies being encoded, and so the encoders' memory.
var encoding = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

// Encode returns the form of a body that is to be stored. Equal bodies give equal
// bytes, so the form may have a strong ETag. It returns nil if the form would not
// be worth keeping. It computes at length, and may wait: a request must Detach first.
func Encode(c Coding, body []byte) []byte {
	encoding <- struct{}{}
	defer func() { <-encoding }()
	out := bytes.NewBuffer(make([]byte, 0, len(body)/4))
	e := thorough[c].Get().(encoder)
	e.Reset(out)
	for piece := range slices.Chunk(body, turn) {
		must(e.Write(piece)) // a Buffer takes everything
		runtime.Gosched()
	}
	must(0, e.Close())
	e.Reset(io.Discard)
	if thorough[c].Put(e); out.Len() > len(body)-len(body)/32 {
		return nil
	}
	return out.Bytes()
}
