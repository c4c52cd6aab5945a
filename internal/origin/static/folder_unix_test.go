//go:build unix

package static

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"edgego/internal/config"
)

func TestLinksStayInTheRoot(t *testing.T) {
	s := newSite(t, map[string]string{"d/a.txt": "a", "..data/b.txt": "b", "c.txt": prose(1000), "../secret": "secret"})
	for link, target := range map[string]string{
		"relative": "d/a.txt", "absolute": s.path("d/a.txt"), "folder": "d", "d/up": "../d/a.txt", "round": "../root/d/a.txt", "volume": "..data/b.txt",
		"out": "../secret", "far": s.path("../secret"), "parent": "..", "loop": "loop", "dangling": "none", "c.txt.gz": "../secret",
	} {
		s.must(os.Symlink(target, s.path(link)))
	}
	for _, target := range []string{"/relative", "/absolute", "/folder/a.txt", "/d/up", "/round"} {
		s.want(200, "a", target)
	}
	s.want(200, "b", "/volume")
	for _, target := range []string{"/out", "/far", "/parent/secret", "/parent/root/d/a.txt", "/loop", "/dangling"} {
		s.want(404, anything, target)
	}
	s.want(200, prose(1000), "/c.txt", "Accept-Encoding: gzip")
}

func TestSwappedRootIsFollowed(t *testing.T) {
	large := noise(maxHeld)
	s := newSite(t, map[string]string{"1/a": "one", "1/old": "old", "1/large": large + "1", "2/a": "two", "2/large": large + "2"})
	deploy := func(release string) {
		s.must(os.Symlink(release, s.path("next")))
		s.must(os.Rename(s.path("next"), s.path("current")))
		s.wait()
	}
	deploy("1")
	s.configure(func(r *config.Route) { r.Static.Root = s.path("current") })
	s.want(200, "one", "/a")
	s.want(200, "old", "/old")
	s.want(200, large+"1", "/large")
	deploy("2")
	s.want(200, "two", "/a")
	s.want(404, anything, "/old")
	s.want(200, large+"2", "/large")
	deploy("3")
	s.want(500, anything, "/a")
}

func TestFIFOsAreNeverOpened(t *testing.T) {
	s := newSite(t, map[string]string{"a.txt": "a"})
	for _, name := range []string{"pipe", "index.html", "a.txt.gz"} {
		s.must(syscall.Mkfifo(s.path(name), 0o644))
	}
	for _, target := range []string{"/pipe", "/pipe/", "/pipe/x", "/"} {
		s.want(404, anything, target)
	}
	s.want(200, "a", "/a.txt", browser)

	// Nor waited on, if one takes a file's place at the last moment.
	dir, err := openFolder(s.root)
	s.must(err)
	defer dir.Close()
	stamp, err := dir.stamp("a.txt")
	s.must(err)
	s.must(os.Rename(s.path("pipe"), s.path("a.txt")))
	if _, err := dir.open("a.txt", stamp); !errors.Is(err, errChanged) {
		t.Errorf("opening gave %v", err)
	}
	s.configure(func(r *config.Route) { r.Static.Root = s.path("a.txt") })
	s.want(500, anything, "/x")
}
