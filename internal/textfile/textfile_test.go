package textfile

import (
	"maps"
	"strings"
	"testing"
)

func TestLinesHoweverSaved(t *testing.T) {
	for _, saved := range []string{
		"a\n\n# c\nb", "\xef\xbb\xbfa\r\n\r\n#\r\n b \r\n", "a\r\r\rb\r", "\xff\xfea\x00\n\x00\n\x00\n\x00b\x00",
	} {
		text, err := ReadFrom(strings.NewReader(saved), 100)
		if got := maps.Collect(Lines(text)); err != nil || !maps.Equal(got, map[int]string{1: "a", 4: "b"}) {
			t.Errorf("%q: got %v, %v", saved, got, err)
		}
	}
}

func TestLimit(t *testing.T) {
	if _, err := ReadFrom(strings.NewReader("abc"), 2); err == nil {
		t.Error("a file over the limit was read")
	}
}
