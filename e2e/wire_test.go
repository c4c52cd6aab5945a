package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
)

// wire is one end of an HTTP/1.1 connection, under a test's direct control.
type wire struct {
	net.Conn
	in *bufio.Reader
}

func newWire(c net.Conn) *wire { return &wire{c, bufio.NewReader(c)} }

func (w *wire) send(t failer, text string) {
	_, err := io.WriteString(w, text)
	check(t, err)
}

// expect reads just far enough for the input to match pattern.
func (w *wire) expect(t failer, pattern string) {
	re := regexp.MustCompile("(?s)" + pattern)
	for got := []byte{}; !re.Match(got); {
		c, err := w.in.ReadByte()
		if err != nil {
			t.Fatalf("no match for %#q in %q: %v", pattern, got, err)
		}
		got = append(got, c)
	}
}

func (w *wire) closeWrite(t failer) {
	check(t, w.Conn.(interface{ CloseWrite() error }).CloseWrite())
}

// ask sends a GET and returns the response, whose body is yet to be read.
func (w *wire) ask(t failer, target string) *http.Response {
	w.send(t, "GET "+target+" HTTP/1.1\r\nHost: "+w.RemoteAddr().String()+"\r\n\r\n")
	return w.response(t)
}

func (w *wire) response(t failer) *http.Response {
	resp, err := http.ReadResponse(w.in, nil)
	check(t, err)
	return resp
}

// describe reads a message to its end, and lists its parts one to a line.
func describe(header http.Header, body io.ReadCloser, trailer *http.Header) string {
	defer body.Close()
	content, err := io.ReadAll(body)
	text := fmt.Sprintf("%s=%s\n", listFields("", header), strings.TrimSuffix(string(content), "\n"))
	if err != nil {
		return text + fmt.Sprintf("broken: %v\n", err)
	}
	return text + listFields("trailer ", *trailer)
}

func listFields(prefix string, header http.Header) (text string) {
	for name, values := range header {
		for _, value := range values {
			text += prefix + name + ": " + value + "\n"
		}
	}
	return text
}
