package config

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// newLoadCheck returns a check that a file gives either errors that have a place, or a
// configuration that keeps the promises the server relies on.
func newLoadCheck(folder string) func(*testing.T, []byte) {
	path := filepath.Join(folder, "e.yaml")
	m := testMachine()
	m.glob = func(string) ([]string, error) { return nil, nil }
	m.open = func(name string) (*os.File, error) {
		if filepath.Ext(name) != "" {
			return nil, fs.ErrNotExist
		}
		return os.Open(folder)
	}
	return func(t *testing.T, data []byte) {
		m.texts = map[string][]byte{path: data}
		c, err := newDecoder(m).load(path)
		if err == nil {
			checkPromises(t, c)
			return
		}
		errs, _ := errors.AsType[Errors](err)
		if len(errs) == 0 {
			t.Fatalf("the error is a %T", err)
		}
		for _, e := range errs {
			if e.File != path || e.Line < 1 || e.Column < 1 {
				t.Errorf("no place: %v, in\n%s", e, data)
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, m := range mistakes {
		f.Add([]byte(m.main), []byte(nil))
	}
	f.Add([]byte("include: e.yaml"), []byte(nil))
	f.Add([]byte("streams: {listen: tcp://127.0.0.1:1, proxy: tcp://10.0.0.1:1, xdp: forward}"), []byte(nil))
	var samples []sample
	for i, w := range writtenConfigurations(f) {
		samples = appendSamples(samples, nil, w.tree)
		f.Add(w.text, []byte(nil))
		f.Add(w.text, []byte{byte(i), byte(i / 16), 0, byte(i)})
	}
	check := newLoadCheck(f.TempDir())
	f.Fuzz(func(t *testing.T, data, picks []byte) { check(t, withSamples(data, picks, samples)) })
}

func TestOddValuesForEveryKey(t *testing.T) {
	check, tried := newLoadCheck(t.TempDir()), map[string]bool{}
	for _, w := range writtenConfigurations(t) {
		for _, s := range appendSamples(nil, nil, w.tree) {
			if key := strings.Join(s.keys, "."); !tried[key] {
				tried[key] = true
				for _, s.value = range oddValues {
					data, _ := yaml.Marshal(s.setIn(w.tree, 0))
					check(t, data)
				}
			}
		}
	}
}

func checkPromises(t *testing.T, c *Config) {
	if !c.Serves() && c.Cluster == nil || c.Cache.MaxObject <= 0 || c.Cache.MaxObject > c.Cache.Memory/2 || c.Limits.MinRate <= 0 {
		t.Errorf("accepted %+v", c)
	}
	for _, s := range c.Sites {
		if len(s.Listen) == 0 || len(s.Routes) == 0 && s.Rules.Program == nil && s.Redirects.Table == nil {
			t.Errorf("accepted the site %+v", s)
		}
		for _, l := range s.Listen {
			if _, _, err := net.SplitHostPort(l.Address); err != nil || l.schemeless || l.TLS && s.TLS == nil {
				t.Errorf("accepted %+v: %v", l, err)
			}
		}
		for _, r := range s.Routes {
			proxied := r.Pool != nil && c.Pools[r.Pool.Name] == r.Pool && len(r.Pool.Servers) > 0
			if !strings.HasPrefix(r.Path, "/") || proxied == (r.Static != nil || r.Respond != nil || r.PHP != nil || r.Hub != nil) {
				t.Errorf("accepted the route %+v", r)
			}
		}
	}
}
