package static

import (
	"bytes"
	"strings"

	"edgego/internal/msg"
)

// IsHidden reports whether a name under the root is kept from clients.
func IsHidden(name []byte) bool {
	return HasDotName(name) || isPHP(name[bytes.LastIndexByte(name, '/')+1:])
}

// HasDotName reports whether a name is that of a dotfile, or lies in such a folder.
func HasDotName(name []byte) bool {
	for segment := range bytes.SplitSeq(name, []byte("/")) {
		if len(segment) > 0 && segment[0] == '.' && string(segment) != ".well-known" {
			return true
		}
	}
	return false
}

// isPHP reports whether a file is PHP source, or a copy of it. So it looks at
// every extension, and only at the letters that each starts with: that covers
// a.php5, a.php~, a.php.bak and a.php.gz, and Windows' "a.php. " and a.php::$DATA.
// Files such as prism.php.js are merely about PHP.
func isPHP(file []byte) bool {
	for _, rest, more := bytes.Cut(file, []byte(".")); more; _, rest, more = bytes.Cut(rest, []byte(".")) {
		if startsAsPHP(rest) {
			return bytes.IndexByte(file, ':') >= 0 || !isPagePart(mediaType(string(file)))
		}
	}
	return false
}

func startsAsPHP(extension []byte) bool {
	var word [len("phtml") + 1]byte
	n := 0
	for ; n < min(len(word), len(extension)) && msg.Lower(extension[n])-'a' < 26; n++ {
		word[n] = msg.Lower(extension[n])
	}
	switch string(word[:n]) {
	case "php", "phps", "phpt", "pht", "phtm", "phtml", "phar":
		return true
	}
	return false
}

func isPagePart(media string) bool {
	return media == html || media == script || media == style || strings.HasPrefix(media, "image/")
}
