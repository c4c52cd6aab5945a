package disk

import (
	"io"
	"os"

	"edgego/internal/msg"
)

// pieceSize is how much of a Section is read at a time.
const pieceSize = 64 << 10

// readers bounds the threads that wait for a slow disk.
var readers = make(chan struct{}, 256)

// Turn waits until a thread may wait for the disk, and returns the function that ends its turn.
func Turn() (done func()) {
	readers <- struct{}{}
	return func() { <-readers }
}

// Section is a range of a file as a msg.Stream. Reading it waits for the disk,
// so its request must have detached.
type Section struct {
	File           *os.File
	Offset, Length int64 // of what is left

	piece gathered
}

// gathered is a msg.Sink that keeps what it gets.
type gathered []byte

func (g *gathered) Data(p []byte, _ bool) error {
	*g = append(*g, p...)
	return nil
}

// Next implements msg.Stream.
func (s *Section) Next() ([]byte, error) {
	if s.Length == 0 {
		s.piece = nil
		return nil, io.EOF
	}
	next := msg.Body{File: s.File, Offset: s.Offset, Length: min(s.Length, pieceSize)}
	s.piece = s.piece[:0]
	done := Turn()
	size, _, err := next.CopyTo(&s.piece)
	done()
	s.Offset, s.Length = s.Offset+size, s.Length-size
	return s.piece, err
}

// Ready implements msg.Stream. No piece is worth flushing ahead of the next.
func (*Section) Ready() bool { return true }

// Trailer implements msg.Stream.
func (*Section) Trailer() *msg.Header { return nil }
