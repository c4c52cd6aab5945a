package broadcast

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"edgego/internal/clock"
	"edgego/internal/redisconn"
)

const (
	// readWait is how long one read waits for entries, before the log is checked.
	readWait    = time.Second
	readEntries = 256
	logStart    = "0-0"
)

// entry is a message of the log, or the note that its channel is forgotten.
type entry struct {
	mark
	id      string
	forgets bool
	message *Message
}

// follow applies the log for as long as a session lasts.
func (l *sharedLog) follow(ctx context.Context, s *redisconn.Session) {
	var err error
	for err == nil {
		if err = l.tail(ctx, s); err == nil {
			err = l.rejoin(ctx, s)
		}
	}
	if _, refused := rueidis.IsRedisErr(err); refused && err.Error() != l.reported {
		l.reported = err.Error()
		l.errors.Error("Redis refuses the hub's commands", "cause", err)
	}
}

// tail applies entries in their order. It returns nil when one is missing.
func (l *sharedLog) tail(ctx context.Context, s *redisconn.Session) error {
	for {
		r, err := l.run(ctx, s, "end")
		if err != nil || r.end.log != l.reached().log {
			return err
		}
		for {
			entries, err := l.read(ctx, s, readWait)
			if err != nil || !l.apply(entries) {
				return err
			} else if len(entries) == 0 {
				break
			}
		}
		if l.reached().number < r.end.number {
			return nil
		}
	}
}

// read returns the entries after the cursor. With a wait of 0 it does not wait.
func (l *sharedLog) read(ctx context.Context, s *redisconn.Session, wait time.Duration) (entries []entry, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait+redisPatience)
	defer cancel()
	var result rueidis.RedisResult
	if command := s.B().Xread().Count(readEntries); wait > 0 {
		result = s.Do(ctx, command.Block(wait.Milliseconds()).Streams().Key(l.keys[1]).Id(l.cursor).Build())
	} else {
		result = s.Do(ctx, command.Streams().Key(l.keys[1]).Id(l.cursor).Build())
	}
	streams, err := result.AsXRead()
	if rueidis.IsRedisNil(err) {
		return nil, nil
	}
	for _, e := range streams[l.keys[1]] {
		f := e.FieldValues
		number, _ := strconv.ParseInt(f["number"], 10, 64) // 0 follows no entry
		kind, notKind := strconv.Atoi(f["kind"])
		entries = append(entries, entry{mark{f["log"], number}, e.ID, notKind != nil, &Message{
			Channel: f["channel"], Kind: Kind(kind), From: f["from"], Data: []byte(f["data"]), Position: ParsePosition(f["position"]),
		}})
	}
	return entries, err
}

// apply reports whether each entry was the next one.
func (l *sharedLog) apply(entries []entry) bool {
	h, at, now := l.hub, l.reached(), clock.Now()
	defer func() { l.reach(at) }()
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.trim(now)
	for _, e := range entries {
		if e.mark != (mark{at.log, at.number + 1}) {
			return false
		}
		c := h.lock(e.message.Channel)
		if e.forgets {
			c.forget(e.message.Epoch)
		} else {
			c.append(e.message, now)
		}
		c.unlock()
		at, l.cursor = e.mark, e.id
	}
	return true
}

// rejoin brings every channel to its present head, through as much of the log as
// is left. Only where that does not join up do subscribers find a gap.
func (l *sharedLog) rejoin(ctx context.Context, s *redisconn.Session) error {
	r, err := l.run(ctx, s, "heads")
	if err != nil {
		return err
	}
	h, began, heads := l.hub, clock.Now(), map[string]Position{}
	var fresh string
	for i := 0; i+1 < len(r.result); i += 2 {
		if name, ok := strings.CutPrefix(r.result[i], "/"); ok {
			heads[name] = ParsePosition(r.result[i+1])
		} else if name == "forgotten" {
			fresh = r.end.log + r.result[i+1]
		}
	}
	l.reach(mark{}) // so that subscribers wait, and a failure from here on leads back here
	h.fresh.Store(&fresh)
	l.cursor = logStart
	for more := true; more; {
		entries, err := l.read(ctx, s, 0)
		if err != nil {
			return err
		}
		more = len(entries) > 0
		for _, e := range entries {
			if more = e.log == r.end.log && e.number <= r.end.number; !more {
				break
			} else if l.cursor = e.id; !e.forgets && e.message.Epoch == heads[e.message.Channel].Epoch {
				h.replay(e.message, began.Add(-e.age(r.now)))
			}
		}
	}
	for _, name := range h.names() {
		if _, ok := heads[name]; !ok {
			heads[name] = Position{Epoch: fresh}
		}
	}
	for name, head := range heads {
		h.mu.Lock()
		c := h.lock(name)
		c.skipTo(head, began)
		c.unlock()
		h.mu.Unlock()
	}
	l.reach(r.end)
	return nil
}

// age tells an entry's age from its id, which starts with its time in milliseconds.
func (e *entry) age(now int64) time.Duration {
	digits, _, _ := strings.Cut(e.id, "-")
	then, _ := strconv.ParseInt(digits, 10, 64) // Redis made it
	return time.Duration(now-then) * time.Millisecond
}

// replay appends a message unless its channel has it already.
func (h *Hub) replay(m *Message, at clock.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.trim(clock.Now())
	c := h.lock(m.Channel)
	defer c.unlock()
	if c.head.Epoch != m.Epoch || c.head.Offset < m.Offset {
		c.skipTo(Position{m.Epoch, m.Offset - 1}, at)
		c.append(m, at)
	}
}
