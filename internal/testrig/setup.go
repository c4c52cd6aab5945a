package testrig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// Build compiles the main package pkg as a release would, without cgo, and
// returns the path of the binary, which it puts in dir.
func Build(dir, pkg string, flags ...string) (string, error) {
	bin := filepath.Join(dir, path.Base(pkg))
	if runtime.GOOS == "windows" {
		bin += ".exe"
	}
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", bin}, flags, []string{pkg})...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return bin, nil
}

var handedOut sync.Map // of addresses, which their servers may not have bound yet

// FreeAddr returns a loopback address that nothing listens on, by TCP or UDP, and
// never the same one twice.
func FreeAddr() (string, error) {
	for {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		addr := ln.Addr().String()
		reserve(ln)
		if err := ln.Close(); err != nil {
			return "", err
		}
		if _, taken := handedOut.LoadOrStore(addr, true); !taken && isFreeForUDP(addr) {
			return addr, nil
		}
	}
}

func isFreeForUDP(addr string) bool {
	socket, err := net.ListenPacket("udp", addr)
	return err == nil && socket.Close() == nil
}

// reserve leaves a port in TIME_WAIT. For a minute Linux then gives it to nobody who
// asks for any free one, while a server that names it still gets it.
func reserve(ln net.Listener) {
	if runtime.GOOS != "linux" {
		return
	}
	client, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		return
	}
	defer client.Close()
	if accepted, err := ln.Accept(); err == nil {
		_ = accepted.Close()
	}
}

const nginxConf = `daemon off;
pid nginx.pid;
error_log stderr;
worker_processes %d;
worker_rlimit_nofile 19000;
events { worker_connections 12000; }
http {
access_log off;
client_body_temp_path body_temp;
proxy_temp_path proxy_temp;
fastcgi_temp_path fastcgi_temp;
scgi_temp_path scgi_temp;
uwsgi_temp_path uwsgi_temp;
%s
}
`

// Nginx returns a command that runs nginx in the foreground, with http as the
// inside of its http block. Its files, and relative paths, are under dir.
func Nginx(dir string, workers int, http string) (*exec.Cmd, error) {
	bin, err := Tool("nginx")
	if err != nil {
		return nil, err
	}
	conf := fmt.Sprintf(nginxConf, workers, http)
	if os.Geteuid() == 0 {
		conf = "user root;\n" + conf // The default user could not enter dir.
	}
	file := filepath.Join(dir, "nginx.conf")
	return exec.Command(bin, "-p", dir, "-c", file), os.WriteFile(file, []byte(conf), 0o600)
}
