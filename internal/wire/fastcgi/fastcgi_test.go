package fastcgi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func record(kind Kind, id uint16, content string, padding int) []byte {
	p := []byte{version, byte(kind), byte(id >> 8), byte(id), byte(len(content) >> 8), byte(len(content)), byte(padding), 0}
	return append(append(p, content...), make([]byte, padding)...)
}

var success = string(make([]byte, endSize))

type decoded struct {
	stdout, stderr string
	left           int
	err            error
}

// decode feeds input to a decoder in parts of one size.
func decode(input []byte, size int) (got decoded) {
	d := Decoder{ID: 7}
	got.left = len(input)
	for p := range slices.Chunk(input, size) {
		for len(p) > 0 {
			kind, piece, rest, err := d.Decode(p)
			if got.left, p = got.left-len(p)+len(rest), rest; kind == Stderr {
				got.stderr += string(piece)
			} else {
				got.stdout += string(piece)
			}
			if got.err = err; err != nil {
				return got
			}
		}
	}
	return got
}

func TestDecoder(t *testing.T) {
	for name, tt := range map[string]struct {
		input []byte
		want  decoded
	}{
		"whole": {slices.Concat(record(Stdout, 7, "a", 7), record(Stderr, 7, "oh", 0), record(Stdout, 6, "late", 4), record(EndRequest, 6, success, 0),
			record(Stdout, 7, "bc", 255), record(Stdout, 7, "", 0), record(EndRequest, 7, success, 3), []byte("x")), decoded{"abc", "oh", 1, io.EOF}},
		"cut short":  {record(Stdout, 7, "abc", 0)[:10], decoded{stdout: "ab"}},
		"overloaded": {record(EndRequest, 7, "\x00\x00\x00\x00\x02\x00\x00\x00", 0), decoded{err: errRefused}},
		"short end":  {record(EndRequest, 7, "x", 0), decoded{left: 1, err: errEnd}},
		"request":    {record(Stdin, 7, "", 0), decoded{err: errKind}},
		"HTTP":       {[]byte("HTTP/1.1"), decoded{err: errVersion}},
	} {
		for _, size := range []int{1, 3, 8, 1000} {
			if got := decode(tt.input, size); got != tt.want {
				t.Errorf("%s, by %d: got %+v, want %+v", name, size, got, tt.want)
			}
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(slices.Concat(record(Stdout, 7, "a", 7), record(Stderr, 7, "b", 0), record(Stdout, 1, "c", 1), record(EndRequest, 7, success, 2)), uint8(3))
	f.Fuzz(func(t *testing.T, input []byte, size uint8) {
		if whole, parts := decode(input, len(input)+1), decode(input, int(size)+1); whole != parts {
			t.Errorf("whole: %+v, in parts: %+v", whole, parts)
		}
	})
}

// cutSize reads the length of a name or value.
func cutSize(p []byte) (int, []byte) {
	if p[0] < 0x80 {
		return int(p[0]), p[1:]
	}
	return int(binary.BigEndian.Uint32(p) &^ (1 << 31)), p[4:]
}

func TestRequestReadsBackRecordByRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SampledFrom([]int{0, 1, 127, 128, 5000, 32000})
		var want, got []string
		r := NewRequest(nil)
		for range rapid.IntRange(1, 8).Draw(t, "variables") {
			name, value := "N"+strings.Repeat("n", sizes.Draw(t, "name")), strings.Repeat("v", sizes.Draw(t, "value"))
			Set(&r, name, value)
			want = append(want, name, value)
		}
		body, input := bytes.Repeat([]byte("body"), sizes.Draw(t, "body")), []byte(nil)
		p, err := r.Records()
		p = AppendInputEnd(AppendInput(p, body))
		Address(p, 1, false)
		Address(p, 258, true)
		var kinds []Kind // of the records that are empty
		for len(p) > 0 {
			kind, id, content := Kind(p[1]), binary.BigEndian.Uint16(p[2:]), p[headerSize:][:binary.BigEndian.Uint16(p[4:])]
			switch p = p[headerSize+len(content):]; {
			case id != 258, kind == BeginRequest && content[2] != 1:
				t.Fatalf("a record of kind %d has the id %d and starts with %.8q", kind, id, content)
			case len(content) == 0:
				kinds = append(kinds, kind)
			case kind == Stdin:
				input = append(input, content...)
			}
			for kind == Params && len(content) > 0 {
				var name, value int
				name, content = cutSize(content)
				value, content = cutSize(content)
				got, content = append(got, string(content[:name]), string(content[name:name+value])), content[name+value:]
			}
		}
		if err != nil || !slices.Equal(got, want) || !bytes.Equal(input, body) || !slices.Equal(kinds, []Kind{Params, Stdin}) {
			t.Fatalf("%d of %d names and values, %d of %d bytes, ends %v, %v", len(got), len(want), len(input), len(body), kinds, err)
		}
	})
}

func TestVariableThatFitsNoRecord(t *testing.T) {
	r := NewRequest(nil)
	Set(&r, "HTTP_COOKIE", make([]byte, maxContent))
	if _, err := r.Records(); !errors.Is(err, ErrLongParam) {
		t.Errorf("got %v", err)
	}
}
