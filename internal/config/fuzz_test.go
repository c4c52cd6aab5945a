package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

var variable = regexp.MustCompile(`\$\{[A-Z_]+\}`)

func valueOfVariable(name string) string {
	if strings.Contains(name, "KEY") || strings.Contains(name, "SECRET") || strings.Contains(name, "TOKEN") {
		return "q7Lm2Xv9Rk4Tz8Bn1Hc6Wd3Fy5Jp0GsA"
	}
	return fmt.Sprint("127.0.0.1:", 3000+int(name[2])+len(name))
}

// FuzzLoad checks that any file gives either errors that have a place, or a
// configuration that keeps the promises the server relies on.
func FuzzLoad(f *testing.F) {
	for _, m := range mistakes {
		f.Add([]byte(m.main), []byte(nil))
	}
	var samples []sample
	for i, text := range writtenConfigurations(f) {
		text = variable.ReplaceAllStringFunc(text, valueOfVariable)
		var tree map[string]any
		if yaml.Unmarshal([]byte(text), &tree) == nil {
			samples = appendSamples(samples, nil, tree)
			f.Add([]byte(text), []byte(nil))
			f.Add([]byte(text), []byte{byte(i), byte(i / 16), 0, byte(i)})
		}
	}

	folder := f.TempDir()
	path := filepath.Join(folder, "e.yaml")
	m := testMachine()
	m.glob = func(string) ([]string, error) { return nil, nil }
	m.open = func(name string) (*os.File, error) {
		if filepath.Ext(name) != "" {
			return nil, fs.ErrNotExist
		}
		return os.Open(folder)
	}

	f.Fuzz(func(t *testing.T, data, picks []byte) {
		data = withSamples(data, picks, samples)
		t.Logf("%s", data)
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
				t.Errorf("no place: %v", e)
			}
		}
	})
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
