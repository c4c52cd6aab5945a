package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"edgego/internal/config"
	"edgego/internal/pemfile"
)

const (
	pingEvery = time.Second
	// silence is how long Redis may take to answer before it counts as away.
	silence = 5 * time.Second
)

var errLost = errors.New("the connection was lost")

// Session is a client for the life of one connection: it neither reconnects nor
// repeats a command. Between two sessions Redis may have lost anything.
type Session struct {
	rueidis.Client
	// Context ends when the session does.
	Context context.Context

	end     context.CancelCauseFunc
	dialled atomic.Bool
}

func connect(ctx context.Context, c config.Redis) (*Session, error) {
	options := rueidis.ClientOption{
		InitAddress: []string{c.URL.Address}, Username: c.URL.User, Password: c.URL.Password, SelectDB: c.URL.Database,
		ForceSingleClient: true, PipelineMultiplex: -1, AlwaysPipelining: true, DisableRetry: true, DisableCache: true,
		ClientSetInfo: rueidis.DisableClientSetInfo, ConnWriteTimeout: silence, Dialer: net.Dialer{Timeout: silence},
		ReadBufferEachConn: 64 << 10, WriteBufferEachConn: 64 << 10,
	}
	if c.URL.TLS {
		options.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12}
		options.TLSConfig.ServerName, _, _ = net.SplitHostPort(c.URL.Address)
		if c.Roots != "" {
			roots, err := pemfile.File{Name: c.CA, Data: []byte(c.Roots)}.Certificates()
			if err != nil {
				return nil, err
			}
			options.TLSConfig.RootCAs = pemfile.Pool(roots)
		}
	}
	s := new(Session)
	s.Context, s.end = context.WithCancelCause(ctx)
	options.DialCtxFn = func(_ context.Context, address string, dialer *net.Dialer, secure *tls.Config) (net.Conn, error) {
		return s.dial(dialer, c.URL.Network, address, secure)
	}
	var err error
	if s.Client, err = rueidis.NewClient(options); err == nil {
		err = s.ping() // which fails while Redis loads its data
	}
	if err != nil {
		s.close(err)
		return nil, err
	}
	return s, nil
}

// dial makes the session's connection, or a dedicated one. The session's end closes them all.
func (s *Session) dial(dialer *net.Dialer, network, address string, secure *tls.Config) (net.Conn, error) {
	raw, err := dialer.DialContext(s.Context, network, address)
	if err != nil {
		return nil, err
	}
	first := !s.dialled.Swap(true)
	forget := context.AfterFunc(s.Context, func() { _ = raw.Close() })
	conn := &watched{raw, sync.OnceFunc(func() {
		if forget(); first {
			s.end(errLost)
		}
	})}
	if secure != nil {
		return tls.Client(conn, secure), nil
	}
	return conn, nil
}

// watched tells of its end, which rueidis brings about on any failure.
type watched struct {
	net.Conn
	closed func()
}

func (w *watched) Close() error {
	w.closed()
	return w.Conn.Close()
}

func (s *Session) ping() error {
	ctx, cancel := context.WithTimeout(s.Context, silence)
	defer cancel()
	return s.Do(ctx, s.B().Ping().Build()).Error()
}

// watch returns why the session has ended, once it has.
func (s *Session) watch() error {
	for tick := time.Tick(pingEvery); s.Context.Err() == nil; {
		select {
		case <-tick:
			if err := s.ping(); err != nil {
				s.end(err)
			}
		case <-s.Context.Done():
		}
	}
	s.close(nil)
	return context.Cause(s.Context)
}

func (s *Session) close(cause error) {
	if s.end(cause); s.Client != nil {
		s.Close()
	}
}
