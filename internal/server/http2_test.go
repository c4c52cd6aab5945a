package server

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"edgego/internal/config"
	"edgego/internal/wire/http2"
)

func TestHTTP2HitDoesNotAllocate(t *testing.T) {
	origin, folder := newOrigin(), t.TempDir()
	defer origin.Close()
	file, longAgo := filepath.Join(folder, "a"), time.Now().Add(-time.Hour)
	must(t, os.WriteFile(file, []byte(bodyEnd), 0o600))
	must(t, os.Chtimes(file, longAgo, longAgo))
	// GET, http, and a :path and an :authority that stay out of the table.
	const block = "\x82\x86\x04\x02/a\x01\x0bexample.com"
	request := append(http2.AppendHeader(nil, len(block), http2.Headers, http2.EndHeaders|http2.EndStream, 0), block...)
	for name, route := range map[string]string{"cache": fmt.Sprintf("proxy: %q, cache: true", origin.URL), "static": fmt.Sprintf("static: %q", folder)} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, engine string) {
				path := filepath.Join(t.TempDir(), "edgego.yaml")
				must(t, os.WriteFile(path, fmt.Appendf(nil, `{engine: %s, data_dir: state, admin: "127.0.0.1:0", access_log: a.log,
  sites: {listen: "127.0.0.1:0", routes: {%s}}}`, engine, route), 0o600))
				cfg, err := config.Load(path)
				must(t, err)
				s, err := Start(Options{Config: cfg})
				must(t, err)
				defer s.Drain()
				c := dial(t, s)
				defer c.Close()
				_, err = c.Write(http2.AppendWords(http2.AppendSettings([]byte(http2.Preface)), http2.WindowUpdate, 0, 0, "", 1<<30))
				must(t, err)
				id := uint32(1)
				wantNoAllocation(t, engine, func() {
					binary.BigEndian.PutUint32(request[5:], id)
					id += 2
					if response, err := c.do(request); !bytes.HasSuffix(response, []byte(bodyEnd)) {
						t.Fatalf("no content: %q, %v", response, err)
					}
				})
			})
		})
	}
}
