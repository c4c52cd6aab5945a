package broadcast

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"edgego/internal/msg"
	"edgego/internal/redisconn"
)

const (
	redisPatience = 5 * time.Second
	// However small the history, the log keeps so much for the nodes that lag.
	leastLogAge, leastLogSize = time.Minute, 32 << 20
)

//go:embed redis.lua
var scriptSource string

var script = rueidis.NewLuaScript(scriptSource)

var (
	errAway    = msg.Refuse(http.StatusServiceUnavailable, "the hub cannot reach Redis").With("Retry-After", "1")
	errUnknown = msg.Refuse(http.StatusGatewayTimeout, "Redis did not answer; this may have been published or not")
)

// sharedLog is the one order of a hub's messages on several nodes: a Redis stream.
// Every node follows all of it and keeps its own history, so that subscribing and
// resuming seldom need Redis.
type sharedLog struct {
	hub    *Hub
	redis  *redisconn.Conn
	keys   []string
	errors *slog.Logger

	progress atomic.Pointer[progress]
	cursor   string // the follower's: the id of the last entry applied
	reported string // and the last failure that it logged
}

// mark is a place in a log.
type mark struct {
	log    string
	number int64
}

// progress is how far this node has followed.
type progress struct {
	mark
	passed chan struct{}
}

// redisName names one of a hub's keys, with the version of their format.
func redisName(o Options, part string) string {
	return o.Redis.Prefix() + "hub:v1:{" + o.Name + "}:" + part
}

func newSharedLog(h *Hub, o Options) *sharedLog {
	l := &sharedLog{hub: h, redis: o.Redis, errors: o.Log.With("hub", o.Name)}
	l.keys = []string{redisName(o, "state"), redisName(o, "log"), redisName(o, "quiet")}
	l.progress.Store(&progress{passed: make(chan struct{})})
	return l
}

func (l *sharedLog) reached() mark { return l.progress.Load().mark }

func (l *sharedLog) reach(m mark) { close(l.progress.Swap(&progress{m, make(chan struct{})}).passed) }

func (l *sharedLog) hasJoined() bool { return l.reached().log != "" }

// reply is what the script returns.
type reply struct {
	end    mark
	now    int64 // on Redis's clock, in milliseconds
	result []string
}

func (l *sharedLog) run(ctx context.Context, s *redisconn.Session, operation string, batch ...*Message) (r reply, err error) {
	limits := l.hub.limits.Load()
	args := []string{operation, NewID()}
	for _, n := range []int64{
		int64(limits.Channels), limits.History.TTL.Milliseconds(),
		max(limits.History.TTL, leastLogAge).Milliseconds(), max(int64(limits.History.Memory), leastLogSize),
	} {
		args = append(args, strconv.FormatInt(n, 10))
	}
	for _, m := range batch {
		args = append(args, m.Channel, strconv.Itoa(int(m.Kind)), m.From, rueidis.BinaryString(m.Data))
	}
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	values, err := script.Exec(ctx, s, l.keys, args).ToArray()
	if err != nil {
		return r, err
	}
	var errs [4]error
	r.end.log, errs[0] = values[0].ToString()
	r.end.number, errs[1] = values[1].AsInt64()
	r.now, errs[2] = values[2].AsInt64()
	r.result, errs[3] = values[3].AsStrSlice()
	return r, errors.Join(errs[:]...)
}

// publish only adds to the log. The messages reach this node's subscribers as they do the others'.
func (l *sharedLog) publish(batch []*Message, limits *Limits) error {
	s, err := l.redis.Session()
	if err != nil {
		return errAway
	}
	r, err := l.run(s.Context, s, "publish", batch...)
	if _, refused := rueidis.IsRedisErr(err); refused {
		return &msg.Error{Status: http.StatusServiceUnavailable, Fault: msg.ServerFault, Err: fmt.Errorf("publish through Redis: %w", err)}
	} else if err != nil {
		return errUnknown
	} else if len(r.result) != len(batch) {
		return tooManyChannels(limits)
	}
	for i, m := range batch {
		m.Position = ParsePosition(r.result[i])
	}
	return nil
}

// catchUp waits until this node has applied all that the log has now.
func (l *sharedLog) catchUp() error {
	s, err := l.redis.Session()
	if err != nil {
		return errAway
	}
	ctx, cancel := context.WithTimeout(s.Context, redisPatience)
	defer cancel()
	for r, err := l.run(ctx, s, "end"); err == nil; err = ctx.Err() {
		p := l.progress.Load()
		if p.log == r.end.log && p.number >= r.end.number {
			return nil
		}
		select {
		case <-p.passed:
		case <-ctx.Done():
		}
	}
	return errAway
}
