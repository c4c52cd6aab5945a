package certs

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"testing"
)

// proxyFor routes every request to a CA or an OCSP responder. In a test binary it
// refuses all but loopback, so that no test's mistake can reach a public CA.
func proxyFor(req *http.Request) (*url.URL, error) {
	if host := req.URL.Hostname(); testing.Testing() && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("a test may not call %s", host)
	}
	return http.ProxyFromEnvironment(req)
}
