// Package cachetests holds edgego to the HTTP caching tests of
// https://cache-tests.fyi, which it installs from npm. It needs Node.js:
//
//	go test -tags suites -v ./e2e/cachetests
package cachetests
