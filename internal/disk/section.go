package disk

import (
	"errors"
	"io"
	"os"

	"edgego/internal/msg"
)

// pieceSize is how much of a Section is read at a time.
const pieceSize = 64 << 10

// readers bounds the threads that wait for a slow disk.
var readers = make(chan struct{}, 256)

// Section is a range of a file as a msg.Stream. Reading it waits for the disk,
// so its request must have detached.
type Section struct {
	File           *os.File
	Offset, Length int64 // of what is left

	piece []byte
}

// Next implements msg.Stream.
func (s *Section) Next() ([]byte, error) {
	if s.Length == 0 {
		s.piece = nil
		return nil, io.EOF
	}
	size := min(s.Length, pieceSize)
	if s.piece == nil {
		s.piece = make([]byte, size)
	}
	readers <- struct{}{}
	_, err := s.File.ReadAt(s.piece[:size], s.Offset)
	<-readers
	if errors.Is(err, io.EOF) {
		return nil, msg.ErrTruncated
	} else if err != nil {
		return nil, err
	}
	s.Offset, s.Length = s.Offset+size, s.Length-size
	return s.piece[:size], nil
}

// Ready implements msg.Stream. No piece is worth flushing ahead of the next.
func (*Section) Ready() bool { return true }

// Trailer implements msg.Stream.
func (*Section) Trailer() *msg.Header { return nil }
