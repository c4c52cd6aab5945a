package limiter

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"edgego/internal/clock"
)

// batchSize bounds how long one script holds up Redis.
const batchSize = 256

// charge adds to the debt of each key, and returns the debts. Times are microseconds on
// Redis's clock. The requests came over the last ARGV[1], which has paid for some already.
var charge = rueidis.NewLuaScript(`
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local since, debts = now - ARGV[1], {}
for i, key in ipairs(KEYS) do
	local paid = math.max(tonumber(redis.call('GET', key)) or 0, since) + ARGV[i + 1]
	redis.call('SET', key, string.format('%d', paid), 'PX', string.format('%d', (paid - since) / 1000 + 1))
	debts[i] = paid - now
end
return debts`)

// usage is a number of requests with one key.
type usage struct {
	key   Key
	count int
}

// noteUnsent is called with the shard locked.
func (r *Rate) noteUnsent(s *rateShard, key Key) {
	if s.unsent == nil {
		s.unsent = map[Key]int{}
		select {
		case r.used <- struct{}{}:
		default:
		}
	}
	if len(s.unsent) < r.shardSize || s.unsent[key] > 0 {
		s.unsent[key]++
	}
}

// share tells Redis what this node has admitted, and learns what all have. While Redis
// is away the counts are dropped: sent late, they would punish clients that kept the limit.
func (r *Rate) share() {
	for since := clock.Now(); ; {
		if len(r.used) == 0 {
			since = 0
		}
		select {
		case <-r.used:
		case <-r.ctx.Done():
			return
		}
		began := clock.Now()
		for batch := range slices.Chunk(r.collect(), batchSize) {
			if !r.settle(batch, max(clock.Now().Sub(cmp.Or(since, began)), 2*syncEvery)) {
				break
			}
		}
		if since = began; !r.pause() {
			return
		}
	}
}

func (r *Rate) collect() (all []usage) {
	for i := range r.shards {
		s := &r.shards[i]
		s.mu.Lock()
		unsent := s.unsent
		s.unsent = nil
		s.mu.Unlock()
		for key, count := range unsent {
			all = append(all, usage{key, count})
		}
	}
	return all
}

// settle charges the requests of the last period, and takes on the debts that result.
func (r *Rate) settle(batch []usage, period time.Duration) bool {
	micros := func(d time.Duration) string { return strconv.FormatInt(d.Round(time.Microsecond).Microseconds(), 10) }
	keys, args := make([]string, len(batch)), []string{micros(period)}
	for i, u := range batch {
		keys[i], args = r.name+":"+u.key.hex(), append(args, micros(time.Duration(u.count)*r.interval))
	}
	asked := clock.Now()
	debts, ok := r.exchange(charge, keys, args)
	if !ok || len(debts) != len(batch) {
		return false
	}
	for i, u := range batch {
		debt, _ := debts[i].AsInt64()
		s := &r.shards[u.key%shards]
		s.mu.Lock()
		if a, known := s.accounts[u.key]; known {
			a.paidAt = max(a.paidAt, asked.Add(time.Duration(debt)*time.Microsecond+time.Duration(s.unsent[u.key])*r.interval))
			s.accounts[u.key] = a
		}
		s.mu.Unlock()
	}
	return true
}
