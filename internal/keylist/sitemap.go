package keylist

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrWebPage is the error for HTML in place of a list.
var ErrWebPage = errors.New("this is a web page, not a list of URLs or a sitemap")

// readSitemap passes on the pages of a sitemap, or the sitemaps of an index.
func readSitemap(text string, page, sitemap func(string) error) (line int, err error) {
	d := xml.NewDecoder(strings.NewReader(text))
	d.Strict = false // a bare & in a URL is common
	d.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	var found func(string) error
	for depth := 0; err == nil; {
		var token xml.Token
		token, err = d.Token()
		line, _ = d.InputPos()
		switch t := token.(type) {
		case xml.EndElement:
			depth--
		case xml.StartElement:
			switch name := strings.ToLower(t.Name.Local); {
			case depth == 2 && name == "loc": // those of images and videos lie deeper
				var entry string
				if err = d.DecodeElement(&entry, &t); err == nil {
					err = found(entry)
				}
				continue
			case depth > 0:
			case name == "urlset":
				found = page
			case name == "sitemapindex":
				found = sitemap
			case name == "html":
				err = ErrWebPage
			default:
				err = fmt.Errorf("a sitemap starts with <urlset> or <sitemapindex>, not <%.40s>", t.Name.Local)
			}
			depth++
		}
	}
	if syntax, ok := err.(*xml.SyntaxError); ok { //nolint:errorlint // a wrapped one is another sitemap's
		return syntax.Line, errors.New("bad XML: " + syntax.Msg)
	} else if err == io.EOF { //nolint:errorlint // likewise
		return line, nil
	}
	return line, err
}
