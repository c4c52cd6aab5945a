//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"edgego/bench/lab"
)

// h2load is the load for HTTP/2. It is followed through its log, which gets a
// line for each reply, with the status between tabs.
type h2load struct {
	*loadProcess
	log           *os.File
	unread        bytes.Buffer
	connections   int
	replies, good int
}

func startH2load(s *server) (load, error) {
	w := s.workload
	var list strings.Builder
	for i := range urls {
		fmt.Fprintf(&list, "https://%s%s\n", host, w.object(i).target())
	}
	if err := s.writeFile("urls", list.String()); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(s.memDir(), "replies"))
	if err != nil {
		return nil, err
	}
	args := []string{"-c", strconv.Itoa(w.connections()), "-m", strconv.Itoa(w.streams()), "-D", "24h", "-i", "urls",
		"--connect-to", s.addr, "--npn-list", "h2", "--tls13-ciphers", lab.CipherSuite, "--groups", lab.KeyExchange, "--log-file", log.Name()}
	for field := range strings.Lines(browserFields) {
		args = append(args, "-H", strings.TrimSpace(field))
	}
	h := &h2load{log: log, connections: w.connections()}
	if h.loadProcess, err = s.startLoadProcess("h2load", args...); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return h, nil
}

func (h *h2load) count() (int, error) {
	_, err := io.Copy(&h.unread, h.log)
	lines := h.unread.Next(bytes.LastIndexByte(h.unread.Bytes(), '\n') + 1)
	h.replies += bytes.Count(lines, []byte("\n"))
	h.good += bytes.Count(lines, []byte("\t200\t"))
	return h.replies, err
}

// stop counts a lost connection as an error too: h2load neither logs nor replaces it.
func (h *h2load) stop() (int, error) {
	lost := max(0, h.connections-len(lab.OpenFiles(h.Process.Pid, "socket:")))
	_, err := h.count()
	_ = h.Process.Kill() // It may have ended with its last connection.
	_ = h.Wait()
	return h.replies - h.good + lost, errors.Join(err, h.log.Close())
}
