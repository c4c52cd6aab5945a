package config

import (
	"fmt"
	"strings"
	"testing"
)

func loadPHP(t *testing.T, routes string) ([]*Route, error) {
	inFolder(t, "e.yaml", "sites: {listen: ':80', routes: ["+routes+"]}")
	c, err := newDecoder(testMachine()).load("e.yaml")
	if err != nil {
		return nil, err
	}
	return c.Sites[0].Routes, nil
}

func TestPHPSettings(t *testing.T) {
	for route, want := range map[string]string{
		"php: {server: 'FPM:9000', root: .}":                       "tcp fpm:9000 [/index.php]",
		"php: {server: 'tcp://[::1]:9000', server_root: 'C:/www'}": "tcp [::1]:9000 [/index.php]",
		"path: /blog/, php: {server: ':9000', root: .}":            "tcp 127.0.0.1:9000 [/blog/index.php /index.php]",
		"php: {server: ':9000', root: ., fallback: []}":            "tcp 127.0.0.1:9000 []",

		"php: ':9000'":                                                            "php: expected a mapping such as",
		"php: {root: .}":                                                          `this php needs "server"`,
		"php: {server: ':9000'}":                                                  `this php needs "root", or "server_root"`,
		"php: {server: 'http://fpm:9000', root: .}":                               "server: expected a FastCGI address",
		"php: {server: 'fpm:0', root: .}":                                         "needs a port from 1 to 65535",
		"php: {server: ':9000', root: missing}":                                   "write server_root instead",
		"php: {server: ':9000', server_root: www}":                                "server_root: expected an absolute path",
		"php: {server: ':9000', root: ., fallback: /index.html}":                  "is not a script",
		"php: {server: ':9000', root: ., fallback: /a/b.php, no_exec: /A}":        "no_exec keeps /a/b.php from running",
		"php: {server: ':9000', root: ., env: {'A B': c}}":                        `"A B" is not the name of a variable`,
		"php: {server: ':9000', root: .}, host: origin":                           "host: scripts get the client's Host",
		"php: {server: ':9000', root: ., no_exec: ['/wp-content/uploads/*.php']}": "has a wildcard",
	} {
		routes, err := loadPHP(t, "{"+route+"}")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(routes[0].PHP.Server.Network, " ", routes[0].PHP.Server.Address, " ", routes[0].PHP.Fallback)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s: got %q, want %q", route, got, want)
		}
	}
}
