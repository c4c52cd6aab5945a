package clock

import (
	"sync/atomic"
	"time"
)

// Text formats instants to the second, and does the work once per second.
type Text struct {
	Layout string
	Zone   *time.Location

	last atomic.Pointer[formatted]
}

type formatted struct {
	second int64
	text   []byte
}

// Format returns t in the layout. The result is shared and must not be changed.
func (f *Text) Format(t Time) []byte {
	second := t.UnixNano() / int64(time.Second)
	last := f.last.Load()
	if last == nil || last.second != second {
		last = &formatted{second, time.Unix(second, 0).In(f.Zone).AppendFormat(nil, f.Layout)}
		f.last.Store(last)
	}
	return last.text
}
