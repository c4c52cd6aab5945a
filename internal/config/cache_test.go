package config

import (
	"encoding/json"
	"testing"
)

func loadCache(t *testing.T, settings string) (*Config, error) {
	inFolder(t, "e.yaml", "sites: {listen: ':80', routes: {proxy: 'http://o', cache: "+settings+"}}")
	return newDecoder(testMachine()).load("e.yaml")
}

// The JSON names a route's objects on disk.
func TestCacheSettings(t *testing.T) {
	for settings, want := range map[string]string{
		`true`:                                            `{}`,
		`{slice: off, key: {}, bypass: {}}`:               `{}`,
		`{slice: true, ttl: 1s}`:                          `{"ttl":1000000000,"slice":1048576}`,
		`{slice: 64 KiB}`:                                 `{"slice":65536}`,
		`{status_ttl: {404: 1s, "301": 0s}}`:              `{"status":{"301":0,"404":1000000000}}`,
		`{key: {keep_query: []}}`:                         `{"key":{"drop":["*"]}}`,
		`{key: {hints: [ect, SAVE-DATA]}}`:                `{"key":{"hints":["ECT","Save-Data"]}}`,
		`{bypass: {paths: ["*.php", /a%20b/, "/x/*/y"]}}`: `{"bypass":{"paths":["/*.php","/a b/","/x/*/y"]}}`,
	} {
		c, err := loadCache(t, settings)
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		got, _ := json.Marshal(c.Sites[0].Routes[0].Cache)
		equal(t, string(got), want)
	}
}

func TestCacheMistakes(t *testing.T) {
	for settings, want := range map[string]string{
		`{slice: 1}`:                    `slice: expected true, false or a size from 64KiB to 64MiB, found "1"`,
		`{status_ttl: 10s}`:             "expected a mapping such as {404: 10s}",
		`{status_ttl: {4xx: 1s}}`:       `expected a status from 200 to 599, found "4xx"`,
		`{status_ttl: {206: 1s}}`:       "never stored",
		`{status_ttl: {404: 10}}`:       "did you mean 10s?",
		`{ignore_cookies: "_ga, _gid"}`: "as a list",
		`{ignore_cookies: "_ga _gid"}`:  "not the name of a cookie",
		`{key: {drop_query: "utm_.*"}}`: "with * for any text",
		`{key: {headers: cookie}}`:      "name the cookies under cookies",
		`{key: {headers: "X-*"}}`:       "Vary must name each field",
		`{key: {headers: "X-A: 1"}}`:    "not the name of a field",
		`{key: {hints: RTT}}`:           `unknown hint "RTT"`,
		`{bypass: {headers: Upgrade}}`:  "belongs to the connection",
		`{bypass: {paths: "admin/*"}}`:  `"admin/*" must start with /`,
		`{bypass: {query: "a=1"}}`:      "write names alone",
	} {
		_, err := loadCache(t, settings)
		wantOneError(t, err, want)
	}
}
