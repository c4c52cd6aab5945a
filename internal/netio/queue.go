package netio

import (
	"os"

	"edgego/internal/buf"
)

const (
	// queueLimit is the backlog at which writers wait.
	queueLimit = 64 << 10
	// copyBelow is the size under which copying beats another iovec.
	copyBelow = 2 << 10
	// maxVector is the most segments that one system call sends.
	maxVector = 32
)

// segment is a run of output: data if that is set, else bytes of a file or pipe.
type segment struct {
	data   []byte
	offset int64 // in the file; negative for a pipe
	length int64 // of the file or pipe bytes
	owner  Releaser

	file   *os.File //nolint:unused,nolintlint // only the loop engines queue files
	mapped []byte   //nolint:unused,nolintlint // likewise; ends with the file bytes, if they are in memory
}

// queue is the output of a connection that the kernel has yet to take.
type queue struct {
	segments []segment // unsent from head on
	head     int
	size     int64
	tail     *buf.Buf // owner of the last segment, if that can grow
	inline   [2]segment
}

func (q *queue) hasRoom() bool { return q.size+Room < queueLimit }

func (q *queue) pending() []segment { return q.segments[q.head:] }

// push adds an empty segment, for the caller to fill with size bytes.
func (q *queue) push(size int64, owner Releaser) *segment {
	if q.segments == nil {
		q.segments = q.inline[:0]
	} else if q.head > 0 && len(q.segments) == cap(q.segments) {
		n := copy(q.segments, q.pending())
		clear(q.segments[n:])
		q.segments, q.head = q.segments[:n], 0
	}
	q.segments = append(q.segments, segment{})
	q.size += size
	q.tail = nil
	s := &q.segments[len(q.segments)-1]
	s.owner = owner
	return s
}

// add queues a copy of head, and then body: by reference if it has an owner and
// is large enough for that to pay.
func (q *queue) add(head, body []byte, owner Releaser) {
	if owner != nil && len(body) >= copyBelow {
		q.write(head, 0)
		q.push(int64(len(body)), owner).data = body
		return
	}
	q.write(head, len(body))
	q.write(body, 0)
	release(owner)
}

// share queues bytes that never change: by reference, unless a copy saves a segment.
func (q *queue) share(p []byte) {
	if q.size > 0 && len(p) < copyBelow {
		q.write(p, 0)
	} else {
		q.push(int64(len(p)), nil).data = p
	}
}

// write queues a copy of p, which so many more bytes are about to follow.
func (q *queue) write(p []byte, following int) {
	if t := q.tail; t != nil {
		n := min(len(p), cap(t.B)-len(t.B))
		t.B = append(t.B, p[:n]...)
		last := &q.segments[len(q.segments)-1]
		last.data = last.data[:len(last.data)+n]
		q.size += int64(n)
		p = p[n:]
	}
	if len(p) > 0 {
		// A queue that has filled one buffer is likely to fill a larger one.
		b := buf.Get(max(len(p)+following, int(min(4*q.size, queueLimit/4))))
		b.B = append(b.B, p...)
		q.push(int64(len(p)), b).data = b.B
		q.tail = b
	}
}

func release(owner Releaser) {
	if owner != nil {
		owner.Release()
	}
}

// consume drops n bytes from the front.
func (q *queue) consume(n int64) {
	q.size -= n
	for n > 0 {
		s := &q.segments[q.head]
		if size := int64(len(s.data)) + s.length; n >= size {
			n -= size
			release(s.owner)
			*s = segment{}
			q.head++
			continue
		}
		if s.data != nil {
			s.data = s.data[n:]
			return
		}
		s.length -= n
		if s.offset >= 0 {
			s.offset += n
		}
		return
	}
	if q.size == 0 {
		q.segments, q.head, q.tail = q.segments[:0], 0, nil
	}
}

func (q *queue) drop() { q.consume(q.size) }
