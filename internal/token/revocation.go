package token

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"edgego/internal/clock"
	"edgego/internal/msg"
	"edgego/internal/redisconn"
)

const (
	// revokedKey names a stream whose entries have the fields jti and sub.
	revokedKey = "revoked:v1"
	readBatch  = 1000
	readWait   = time.Second
	// trustFor is how long the copy is used after Redis was last asked.
	trustFor = 5 * time.Second
)

var (
	errRevoked       = invalid("the token has been revoked")
	errNoRevocations = unavailable("revoked tokens cannot be looked up: Redis is away, or could lose them")
)

// Revocations is a copy of the revocations in Redis, which it follows as they are added.
type Revocations struct {
	key     string
	log     *slog.Logger
	stop    context.CancelFunc
	trusted atomic.Int64  // the clock.Time until which the copy may be used
	version atomic.Uint64 // raised after each change

	mu     sync.RWMutex
	ledger *ledger
}

// A ledger is the stream as far as it has been read.
type ledger struct {
	tokens   map[string]bool
	subjects map[string]float64 // the Unix time up to which their tokens are revoked
	last     string             // the last entry's id
	entries  int64
}

func newLedger() *ledger {
	return &ledger{tokens: map[string]bool{}, subjects: map[string]float64{}, last: "0"}
}

// FollowRevocations starts following, and goes on until Close. If Redis is there it
// waits a moment for the copy, so that the first requests are not refused.
func FollowRevocations(conn *redisconn.Conn, log *slog.Logger) *Revocations {
	ctx, stop := context.WithCancel(context.Background())
	r := &Revocations{key: conn.Prefix() + revokedKey, log: log, stop: stop}
	first, tried := context.WithTimeout(ctx, time.Second)
	defer tried()
	reported := ""
	go conn.Follow(ctx, func(ctx context.Context, s *redisconn.Session) {
		err := r.follow(ctx, s, func() {
			if tried(); reported != "" {
				log.Info("revoked tokens can be looked up again")
				reported = ""
			}
		})
		r.trusted.Store(0)
		if ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			log.Error("routes that check revocation refuse all tokens", "cause", err)
		}
		tried()
	})
	if _, err := conn.Session(); err == nil {
		<-first.Done()
	}
	return r
}

// Close ends the following.
func (r *Revocations) Close() { r.stop() }

// follow keeps the copy current until something fails, and calls current each time that it is.
func (r *Revocations) follow(ctx context.Context, s *redisconn.Session, current func()) error {
	l := newLedger()
	for {
		asked := clock.Now()
		entries, err := r.read(ctx, s, l)
		if err != nil {
			return err
		}
		r.enter(l, entries)
		if len(entries) == readBatch && l != r.ledger {
			continue
		}
		replies := s.DoMulti(ctx, s.B().Xlen().Key(r.key).Build(),
			s.B().Info().Section("persistence").Build(), s.B().Info().Section("memory").Build())
		length, err := replies[0].AsInt64()
		switch err = errors.Join(err, checkDurable(replies[1], replies[2])); {
		case err != nil:
			return err
		case length < l.entries: // some were deleted
			l = newLedger()
		case len(entries) < readBatch:
			r.publish(l)
			r.trusted.Store(int64(asked.Add(trustFor)))
			current()
		}
	}
}

// read returns the entries that follow those of l. Once l is in use, it waits for some.
func (r *Revocations) read(ctx context.Context, s *redisconn.Session, l *ledger) ([]rueidis.XRangeSlice, error) {
	var command rueidis.Completed
	if l == r.ledger {
		command = s.B().Xread().Count(readBatch).Block(readWait.Milliseconds()).Streams().Key(r.key).Id(l.last).Build()
	} else {
		command = s.B().Xread().Count(readBatch).Streams().Key(r.key).Id(l.last).Build()
	}
	ctx, cancel := context.WithTimeout(ctx, trustFor)
	defer cancel()
	streams, err := s.Do(ctx, command).AsXReadSlices()
	if rueidis.IsRedisNil(err) {
		return nil, nil
	}
	return streams[r.key], err
}

func checkDurable(persistence, memory rueidis.RedisResult) error {
	for _, need := range []struct {
		info          rueidis.RedisResult
		line, setting string
	}{{persistence, "aof_enabled:1", "appendonly yes"}, {memory, "maxmemory_policy:noeviction", "maxmemory-policy noeviction"}} {
		if text, err := need.info.ToString(); err != nil {
			return err
		} else if !strings.Contains(text, need.line) {
			return fmt.Errorf("this Redis could lose revocations; it needs %q", need.setting)
		}
	}
	return nil
}

func (r *Revocations) enter(l *ledger, entries []rueidis.XRangeSlice) {
	if len(entries) == 0 {
		return
	}
	var strange string
	r.mu.Lock()
	for _, e := range entries {
		l.last, l.entries = e.ID, l.entries+1
		for _, pair := range e.FieldValues {
			switch strings.ToLower(pair.Field) {
			case "jti":
				l.tokens[pair.Value] = true
			case "sub":
				milliseconds, _, _ := strings.Cut(e.ID, "-")
				at, _ := strconv.ParseFloat(milliseconds, 64)
				l.subjects[pair.Value] = at / 1e3
			default:
				strange = e.ID
			}
		}
	}
	r.version.Add(1)
	r.mu.Unlock()
	if strange != "" {
		r.log.Warn("a revocation has a field other than jti and sub, which revokes nothing", "entry", strange)
	}
}

func (r *Revocations) publish(l *ledger) {
	if l != r.ledger {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ledger = l
		r.version.Add(1)
	}
}

// check looks a token up only if the revocations have changed since it last passed.
func (r *Revocations) check(p *Pass) *msg.Error {
	if int64(clock.Now()) > r.trusted.Load() {
		return errNoRevocations
	} else if p.cleared.Load() == r.version.Load() {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, id := range p.shown.List("jti") {
		if r.ledger.tokens[id] {
			return errRevoked
		}
	}
	for _, subject := range p.shown.List("sub") {
		if until, listed := r.ledger.subjects[subject]; listed && !(p.issued > until) { // issued may be NaN
			return errRevoked
		}
	}
	p.cleared.Store(r.version.Load())
	return nil
}
