//go:build linux

package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// fillCache fetches and checks all the objects of a workload with copies. A disk
// cache may skip some while it is busy, so there it goes on until none is fetched.
func (s *server) fillCache(ctx context.Context) (err error) {
	const passes = 6
	if err = s.fetchCopies(ctx); err != nil || !s.workload.disk {
		return err
	}
	for range passes {
		if err = s.checkingOrigin(func() (int, error) { return 0, s.fetchCopies(ctx) }); err == nil {
			break
		}
	}
	return err
}

func (s *server) fetchCopies(ctx context.Context) error {
	w, rotation := s.workload, s.workload.requests()
	total, pipeline := pick(s.contender.single, 1, w.objects()), pick(w.large(), 1, 25)
	var taken atomic.Int64
	return withClients(ctx, s.endpoint(), 32, 1, func(ctx context.Context, c *client) error {
		for ctx.Err() == nil {
			var requests strings.Builder
			var bodies [][]byte
			end := int(taken.Add(int64(pipeline)))
			for n := end - pipeline; n < min(end, total); n++ {
				requests.WriteString(strings.Replace(rotation[n%urls], uniqueMark, strconv.Itoa(n/urls), 1))
				bodies = append(bodies, w.object(n%urls).body())
			}
			if err := c.exchange(requests.String(), bodies...); err != nil || end >= total {
				return err
			}
		}
		return nil
	})
}

// evictFiles takes the files under dir out of the page cache.
func evictFiles(dir string) error {
	unix.Sync()
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}
