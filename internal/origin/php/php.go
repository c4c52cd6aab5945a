// Package php is the origin that has a FastCGI server run the script of a request.
package php

import (
	"strings"

	"edgego/internal/buf"
	"edgego/internal/config"
	"edgego/internal/fastcgi"
	"edgego/internal/msg"
	wire "edgego/internal/wire/fastcgi"
)

// Origin runs the scripts of one route.
type Origin struct {
	server  *fastcgi.Server
	spool   spool
	forward func(*msg.Request)

	root       string // on the server, without a final slash
	stripBytes int    // of a script's path
	env        map[string]string
}

// New returns the origin of a route. Forward adds the fields that tell any
// origin who asked.
func New(route *config.Route, server *fastcgi.Server, uploads *Folder, forward func(*msg.Request)) *Origin {
	app := route.PHP
	return &Origin{
		server: server, spool: spool{uploads, app.MaxUpload}, forward: forward,
		root: strings.TrimRight(app.ServerRoot, `/\`), stripBytes: len(route.StrippedPrefix()), env: app.Env,
	}
}

// Serve implements msg.Handler.
func (o *Origin) Serve(req *msg.Request) (*msg.Response, error) {
	const usualVariables = 3 << 10
	body, err := o.spool.gather(req)
	if err != nil {
		return nil, err
	}
	room := buf.Get(usualVariables + len(body.Bytes))
	defer room.Release()
	variables := wire.NewRequest(room.B)
	o.forward(req)
	o.describe(&variables, req, body.Length)
	return o.server.RoundTrip(req, &variables, body)
}
