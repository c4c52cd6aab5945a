// Bench measures what a request costs edgego, its peers (nginx, HAProxy,
// Varnish, h2o and Caddy) and the floor, a server that parses nothing, and says
// whether edgego meets its targets. With -memory it checks edgego's memory
// bounds instead. README.md describes the method.
package main
