package token

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"edgego/internal/config"
	"edgego/internal/msg"
	"edgego/internal/pemfile"
	"edgego/internal/textfile"
)

const (
	maxKeySet    = 1 << 20
	maxRedirects = 5
	fetchTimeout = 5 * time.Second
	// Unknown keys may cause refetchBurst fetches at once, and then one in refetchEvery.
	refetchEvery, refetchBurst = 5 * time.Second, 3
	// A fetch that failed is repeated after a pause that doubles.
	firstRetry, lastRetry = 250 * time.Millisecond, 30 * time.Second
)

var errNoKeys = unavailable("the keys that verify tokens have not been fetched yet")

func unavailable(why string) *msg.Error {
	return msg.Error{Status: http.StatusServiceUnavailable, Quiet: true, Err: errors.New(why)}.With("Retry-After", "1")
}

// KeySet follows the keys that an issuer publishes. While it cannot be reached, the last ones stay in use.
type KeySet struct {
	config config.JWKS
	client http.Client
	log    *slog.Logger
	ctx    context.Context
	stop   context.CancelFunc
	keys   atomic.Pointer[[]*key] // nil until a fetch has succeeded

	mu       sync.Mutex
	fetching chan struct{} // closed when the fetch under way ends; nil without one
	demand   *rate.Limiter
	timer    *time.Timer
	retry    time.Duration // the last pause, during an outage
}

// NewKeySet starts fetching, and goes on until Close.
func NewKeySet(c config.JWKS, log *slog.Logger) (*KeySet, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.Roots != "" {
		roots, err := pemfile.File{Name: c.CA, Data: []byte(c.Roots)}.Certificates()
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pemfile.Pool(roots)}
	}
	address, err := url.Parse(string(c.URL))
	if err != nil {
		return nil, err
	}
	s := &KeySet{
		config: c, log: log.With("jwks", address.Host+address.Path), demand: rate.NewLimiter(rate.Every(refetchEvery), refetchBurst),
		client: http.Client{Transport: transport, Timeout: fetchTimeout, CheckRedirect: checkRedirect},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(c.Refresh, s.refresh)
	s.start()
	return s, nil
}

// Close ends the fetching.
func (s *KeySet) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	s.timer.Stop()
}

// signer returns the key that signed t. If none did, the set is fetched anew, unless
// that has been tried too often: a new key need not have a new id, or any.
func (s *KeySet) signer(req *msg.Request, t *jwt.Token) (*key, *msg.Error) {
	for fresh := false; ; fresh = true {
		signer, failure := (*key)(nil), errNoKeys
		keys := s.keys.Load()
		if keys != nil {
			signer, failure = signerAmong(*keys, t)
		}
		if failure == nil || fresh {
			return signer, failure
		} else if done := s.refetch(); done != nil {
			req.Detach()
			<-done
		}
		if s.keys.Load() == keys {
			return nil, failure
		}
	}
}

// refetch returns a channel that is closed when a fetch has ended, or nil if there is to be none.
func (s *KeySet) refetch() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetching == nil && s.demand.Allow() {
		s.start()
	}
	return s.fetching
}

// start begins a fetch, under mu.
func (s *KeySet) start() {
	done := make(chan struct{})
	s.fetching = done
	go func() {
		defer close(done)
		err := s.fetch()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.fetching = nil; s.ctx.Err() == nil {
			s.timer.Reset(s.pauseAfter(err))
		}
	}()
}

func (s *KeySet) refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetching == nil {
		s.start()
	}
}

// pauseAfter returns the time until the next fetch, and logs the start and end of an outage.
func (s *KeySet) pauseAfter(err error) time.Duration {
	if err == nil {
		if s.retry != 0 {
			s.log.Info("fetched the keys that verify tokens")
		}
		s.retry = 0
		return s.config.Refresh
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok { // it quotes the query
		err = wrapper.Err
	}
	if s.retry == 0 {
		s.log.Warn("cannot fetch the keys that verify tokens; trying again", "cause", err)
	}
	s.retry = min(max(2*s.retry, firstRetry), lastRetry, s.config.Refresh)
	return s.retry
}

func (s *KeySet) fetch() error {
	req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, string(s.config.URL), nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "edgego")
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the answer is %s", resp.Status)
	}
	text, err := textfile.ReadFrom(resp.Body, maxKeySet)
	if err != nil {
		return err
	}
	published, err := config.ParseKeySet([]byte(text))
	if err == nil {
		s.replace(published)
	}
	return err
}

// replace keeps the keys that are still published, and so the tokens that they have verified.
func (s *KeySet) replace(published []config.PublicKey) {
	var old, keys []*key
	if current := s.keys.Load(); current != nil {
		old = *current
	}
	for _, public := range published {
		if i := slices.IndexFunc(old, func(k *key) bool { return k.Equal(public) }); i >= 0 {
			keys = append(keys, old[i])
		} else {
			keys = append(keys, &key{PublicKey: public})
		}
	}
	s.keys.Store(&keys)
	for _, k := range old {
		k.withdrawn.Store(!slices.Contains(keys, k))
	}
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case before[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects from HTTPS to plain HTTP")
	case len(before) > maxRedirects:
		return errors.New("it redirects too often")
	}
	return nil
}
