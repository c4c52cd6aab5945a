package netio

import (
	"io"

	"edgego/internal/buf"
)

// readBuffer is ReadBuffer by a plain Read.
func readBuffer(c io.Reader, size int) (*buf.Buf, error) {
	b := buf.Get(size)
	n, err := c.Read(b.B[:cap(b.B)])
	if n == 0 {
		b.Release()
		return nil, err
	}
	b.B = b.B[:n]
	return b, nil
}

// copyOnce is Splice for the cases that the kernel cannot do.
func copyOnce(dst, src Conn, limit int64) (int64, error) {
	b := buf.Get(queueLimit / 2)
	n, err := src.Read(b.B[:min(int64(cap(b.B)), limit)])
	if n == 0 {
		b.Release()
		return 0, err
	}
	return int64(n), dst.Send(nil, b.B[:n], b)
}
