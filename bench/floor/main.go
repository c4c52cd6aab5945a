//go:build linux

// Floor is the cheapest server that the kernel allows, against which the
// benchmark measures the others. It parses nothing: whatever one read returns
// is a request, and gets a fixed reply or is relayed blindly to an origin.
package main

import (
	"bytes"
	"crypto/tls"
	"flag"
	"log"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func main() {
	var listen, origin netip.AddrPort
	flag.TextVar(&listen, "listen", listen, "IPv4 `address` to listen on")
	flag.TextVar(&origin, "relay", origin, "relay to this IPv4 `address`")
	reply := flag.String("reply", "", "answer every read with this `file`")
	once := flag.Bool("close", false, "close each connection after its reply")
	zeroCopy := flag.Bool("zero-copy", false, "send replies with sendfile or splice")
	cork := flag.Bool("cork", false, "send a fixed reply under TCP_CORK")
	split := flag.Bool("split", false, "send a fixed reply's head in a packet of its own")
	cert := flag.String("cert", "", "send a small fixed reply over TLS, with this certificate `file`")
	key := flag.String("key", "", "the `file` with the certificate's key")
	flag.Parse()
	if !listen.IsValid() || origin.IsValid() == (*reply != "") {
		log.Fatal("floor needs -listen, and either -reply or -relay")
	}

	for range runtime.NumCPU() {
		l := newLoop(listen)
		if origin.IsValid() {
			go l.run(&relay{loop: l, origin: sockaddr(origin), splice: *zeroCopy})
			continue
		}
		if *cert != "" {
			config := &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(*cert, *key))}, DynamicRecordSizingDisabled: true}
			go l.run(&secure{loop: l, config: config, reply: must(os.ReadFile(*reply))})
			continue
		}
		f := &fixed{loop: l, reply: must(os.ReadFile(*reply)), cork: *cork, once: *once}
		if *split {
			f.head = bytes.Index(f.reply, []byte("\r\n\r\n")) + 4
		}
		if *zeroCopy {
			f.files = copies(f.reply)
		}
		go l.run(f)
	}
	select {}
}

func sockaddr(a netip.AddrPort) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
}

// check ends the program on an error that no client can cause.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
