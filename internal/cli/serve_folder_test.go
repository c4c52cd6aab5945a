//go:build unix

package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestServeFolder(t *testing.T) {
	h := newHost(t)
	release := func(name string) {
		h.must(os.Mkdir(filepath.Join(h.dir, name), 0o700))
		h.must(os.WriteFile(filepath.Join(h.dir, name, "index.html"), []byte(name), 0o600))
		h.must(os.Symlink(name, filepath.Join(h.dir, "next")))
		h.must(os.Rename(filepath.Join(h.dir, "next"), filepath.Join(h.dir, "current")))
	}
	h.wantIn(h.run(2, "serve"), "give one folder")
	h.wantIn(h.run(2, "serve", "current"), "current")
	release("first")
	h.wantIn(h.run(2, "serve", "current/index.html"), "not a folder")

	h.start(io.Discard, "serve", "current", "--listen", h.listen, "--admin", h.admin)
	h.wantIn(get(h.listen, "/"), "first")
	release("second")
	h.eventually("the new release is served", func() bool { return get(h.listen, "/") == "second" })
}
