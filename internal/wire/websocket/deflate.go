package websocket

import (
	"bytes"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
)

const (
	// compressFrom is the length below which compressing saves too little.
	compressFrom = 256
	// flushMark ends each compressed message, and is left off the wire.
	flushMark = "\x00\x00\xff\xff"
	lastBlock = "\x01\x00\x00\xff\xff"
)

var errNotDeflate = &Closure{InvalidData, "a compressed message cannot be inflated"}

var (
	deflaters = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
		return w
	}}
	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// CompressedFrame is Frame, compressed if that makes it shorter. It depends on
// no earlier message, so all clients can be sent the same.
func CompressedFrame(op Op, payload []byte) []byte {
	if len(payload) < compressFrom {
		return Frame(op, payload)
	}
	var packed bytes.Buffer
	w := deflaters.Get().(*flate.Writer)
	w.Reset(&packed)
	_, _ = w.Write(payload) // memory takes it all
	_ = w.Flush()
	deflaters.Put(w)
	if packed.Len() >= len(payload) {
		return Frame(op, payload)
	}
	frame := Frame(op, bytes.TrimSuffix(packed.Bytes(), []byte(flushMark)))
	frame[0] |= compressedBit
	return frame
}

func inflate(packed []byte, limit int) ([]byte, *Closure) {
	r := inflaters.Get().(io.Reader)
	defer inflaters.Put(r)
	_ = r.(flate.Resetter).Reset(io.MultiReader(bytes.NewReader(packed), strings.NewReader(flushMark+lastBlock)), nil) // never fails
	switch data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1)); {
	case len(data) > limit:
		return nil, tooBig(limit)
	case err != nil:
		return nil, errNotDeflate
	default:
		return data, nil
	}
}
