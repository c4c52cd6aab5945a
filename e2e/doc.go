// Package e2e tests the edgego binary from outside, over loopback sockets.
// README.md describes the scripts' commands.
package e2e
