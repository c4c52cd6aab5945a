package static

import (
	"net/http"
	"net/url"

	"edgego/internal/msg"
)

// maxPath is the longest decoded path that may name a file, as on Linux.
const maxPath = 4096

// filePath returns the path that the router matched. It is not ok if no file may
// have that name, since a segment holds what some system takes for a separator.
func filePath(req *msg.Request) (path []byte, ok bool) {
	path, odd, err := req.CleanPath()
	return path, err == nil && odd&(msg.EncodedSlashes|msg.Backslashes) == 0 && len(path) <= maxPath
}

// RedirectToFolder sends a request to its path with a final slash. Path is clean, so it
// starts with a single slash and cannot name another host.
func RedirectToFolder(req *msg.Request, path []byte) *msg.Response {
	resp := req.Respond(http.StatusMovedPermanently)
	if req.Method != "GET" && req.Method != "HEAD" {
		resp.Status = http.StatusPermanentRedirect
	}
	escaped := (&url.URL{Path: string(path) + "/"}).EscapedPath()
	resp.Header.Add(msg.Location, append([]byte(escaped), req.Target[len(req.Path()):]...))
	return resp
}
