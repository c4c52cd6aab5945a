package cli

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"edgego/internal/admin"
	"edgego/internal/config"
)

func TestDefaultAdminNeverStandsInTheWay(t *testing.T) {
	ln, err := net.Listen("tcp", config.FreeLoopback)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = ln.Close() }()
	taken := ln.Addr().String()

	// start runs a one-line server as if the default admin address were taken.
	start := func(dataDir string, flags ...string) (adminAddr string, err error) {
		var o oneLine
		o.register(new(cobra.Command))
		o.cmd.SetErr(io.Discard)
		if err := o.cmd.ParseFlags(append(flags, "--listen", config.FreeLoopback)); err != nil {
			t.Fatal(err)
		}
		cfg, err := o.configure("http://" + taken)
		if err != nil {
			t.Fatal(err)
		}
		cfg.Admin.Listen, cfg.DataDir = taken, dataDir
		srv, err := o.start(cfg)
		if err != nil {
			return "", err
		}
		defer srv.Drain()
		return srv.AdminAddr(), nil
	}

	dir := t.TempDir()
	if addr, err := start(dir); err != nil || addr == "" || addr == taken {
		t.Errorf("with its address taken, the API is at %q, %v; want a free port", addr, err)
	}
	if _, err := start(dir, "--admin", taken); !errors.Is(err, admin.ErrAddressInUse) {
		t.Errorf("with --admin on a taken address: %v", err)
	}
	notAFolder := filepath.Join(dir, "file")
	if err := os.WriteFile(notAFolder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if addr, err := start(notAFolder); err != nil || addr != "" {
		t.Errorf("with nowhere for a token, the API is at %q, %v; want it off", addr, err)
	}
}
