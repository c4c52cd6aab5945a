//go:build linux

package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const transferSize int64 = 5 * gib

// transferCheck streams one huge body each way through `edgego proxy`.
func transferCheck(engine string) memoryCheck {
	command := func(s *server) (*exec.Cmd, error) {
		return exec.Command(s.rig.edgego, "proxy", "http://"+s.rig.origin.addr,
			"--listen", s.addr, "--engine", engine, "--admin", "off", "--access-log", "off"), nil
	}
	return memoryCheck{
		name:      fmt.Sprintf("%d GiB up and down, %s", transferSize/gib, engine),
		contender: contender{name: "edgego-" + engine, command: command},
		load:      uploadAndDownload,
		limit:     100 * mib,
	}
}

// uploadAndDownload stores a file on the origin and fetches it back. Both the
// stored file and the download must be what was sent.
func uploadAndDownload(ctx context.Context, s *server) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	const path = "/uploads/huge"
	url, file := "http://"+s.addr+path, filepath.Join(s.rig.origin.root, path)
	defer os.Remove(file)

	sent := crc32.NewIEEE()
	reply, err := call(ctx, http.MethodPut, url, io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), transferSize), sent))
	if err != nil {
		return err
	}
	reply.Close()
	verify := func(body io.ReadCloser, err error) error {
		if err != nil {
			return err
		}
		defer body.Close()
		got := crc32.NewIEEE()
		n, err := io.Copy(got, body)
		if err == nil && (n != transferSize || got.Sum32() != sent.Sum32()) {
			err = fmt.Errorf("%d bytes arrived, which are not those sent", n)
		}
		return err
	}
	if err := verify(os.Open(file)); err != nil {
		return fmt.Errorf("upload: %w", err)
	}
	if err := verify(call(ctx, http.MethodGet, url, nil)); err != nil {
		return fmt.Errorf("download: %w", err)
	}
	return nil
}

// call returns the body of a successful reply. An upload must be transferSize long.
func call(ctx context.Context, method, url string, upload io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, upload)
	if err != nil {
		return nil, err
	}
	if upload != nil {
		req.ContentLength = transferSize
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		resp.Body.Close()
		return nil, fmt.Errorf("%s %s: %s", method, url, resp.Status)
	}
	return resp.Body, nil
}
