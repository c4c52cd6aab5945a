package http3

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/quic-go/qpack"
	"pgregory.net/rapid"

	"edgego/internal/buf"
	"edgego/internal/msg"
	"edgego/internal/wire/section"
)

var noLimits = msg.Limits{HeadSize: 1 << 30, HeadFields: 1 << 30}

// lines draws fields, many of which the static table has in part or in whole.
var lines = rapid.SliceOf(rapid.Custom(func(t *rapid.T) qpack.HeaderField {
	return qpack.HeaderField{
		Name: rapid.OneOf(rapid.SampledFrom([]string{"age", "vary", "content-type", "x-frame-options"}), rapid.StringMatching(`x-[a-z]{1,200}`)).Draw(t, "name"),
		Value: rapid.OneOf(rapid.SampledFrom([]string{"", "0", "origin", "text/css", "deny", strings.Repeat("long", 5000)}),
			rapid.StringMatching(`[!-~é]{1,300}`)).Draw(t, "value"),
	}
}))

func libraryEncode(fields ...qpack.HeaderField) []byte {
	var p bytes.Buffer
	e := qpack.NewEncoder(&p)
	for _, f := range fields {
		_ = e.WriteField(f)
	}
	return p.Bytes()
}

func libraryDecode(p []byte) (fields []qpack.HeaderField, err error) {
	for next := qpack.NewDecoder().Decode(p); ; {
		f, err := next()
		if errors.Is(err, io.EOF) {
			return fields, nil
		} else if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
}

func decode(p []byte) (fields []qpack.HeaderField, err *Error) {
	var h msg.Header
	var r section.Reader
	r.Start(&h, &noLimits)
	err = new(Decoder).Decode(p, &r)
	for _, f := range h.All() {
		fields = append(fields, qpack.HeaderField{Name: string(f.Name), Value: string(f.Value)})
	}
	return fields, err
}

func TestDecodesWhatTheLibraryEncodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := append(lines.Draw(t, "fields"), qpack.HeaderField{Name: "last"})
		if got, err := decode(libraryEncode(want...)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestTheLibraryDecodesResponses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		resp := msg.Response{Status: rapid.IntRange(205, 999).Draw(t, "status")}
		resp.Body.Length = rapid.Int64Min(0).Draw(t, "length")
		stored, added := lines.Draw(t, "block"), lines.Draw(t, "header")
		for _, f := range stored {
			resp.Block = append(resp.Block, strings.ToUpper(f.Name)+": "+f.Value+"\r\n"...)
		}
		for _, f := range added {
			resp.Header.Append(msg.Other, []byte(strings.ToUpper(f.Name)), []byte(f.Value))
		}
		p := AppendResponse([]byte("before"), &resp)[len("before"):]
		kind, length, size := ParseFrameHeader(p)
		got, err := libraryDecode(p[size:])
		want := slices.Concat([]qpack.HeaderField{{Name: ":status", Value: strconv.Itoa(resp.Status)}}, stored, added,
			[]qpack.HeaderField{{Name: "content-length", Value: strconv.FormatInt(resp.Body.Length, 10)}})
		if kind != Headers || int(length) != len(p)-size || err != nil || !slices.Equal(got, want) {
			t.Fatalf("type %d, length %d of %d: %v, %v", kind, length, len(p)-size, got, err)
		}
	})
}

var badSections = map[string]string{
	"empty":                 "",
	"no base":               "\x00",
	"insert count":          "\x01\x00",
	"negative base":         "\x00\x80",
	"dynamic entry":         "\x00\x00\x80",
	"dynamic name":          "\x00\x00\x40\x00",
	"entry after the base":  "\x00\x00\x10",
	"name after the base":   "\x00\x00\x00\x00",
	"past the static table": "\x00\x00\xff\x24",
	"endless number":        "\x00\x00\xff" + strings.Repeat("\xff", 12),
	"padded number":         "\x00\x00\xff" + strings.Repeat("\x80", 9) + "\x00",
	"no value":              "\x00\x00\x52",
	"short value":           "\x00\x00\x52\x02a",
	"huge value":            "\x00\x00\x52\x7f\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
	"bad padding":           "\x00\x00\x52\x81\x00",
}

func TestBadSections(t *testing.T) {
	for name, p := range badSections {
		if _, err := decode([]byte(p)); err == nil || err.Code != DecompressionFailed {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if got, err := decode([]byte("\x00\x05\xff\x23")); err != nil || got[0].Value != "sameorigin" {
		t.Errorf("the last entry, after a base: got %v, %v", got, err)
	}
}

// FuzzDecode checks that whatever both decoders take means the same to them.
func FuzzDecode(f *testing.F) {
	f.Add(libraryEncode(qpack.HeaderField{Name: "age", Value: "12"}, qpack.HeaderField{Name: "x-a", Value: "b"}))
	f.Add([]byte("\x00\x00\xf5\x29\xff\x01a")) // a name that is no Huffman code
	for _, p := range badSections {
		f.Add([]byte(p))
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		got, err := decode(p)
		if err != nil || p[1] != 0 { // the library takes no other base
			return
		}
		all, failure := libraryDecode(p)
		for _, f := range got { // without those that are not ordinary, or follow a bad one
			i := slices.Index(all, f)
			if i < 0 {
				t.Fatalf("%v is not in %v (%v)", f, all, failure)
			}
			all = all[i+1:]
		}
	})
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	request := libraryEncode(qpack.HeaderField{Name: ":path", Value: "/a/b"}, qpack.HeaderField{Name: "sec-fetch-mode", Value: "cors"})
	resp := msg.Response{Status: 200, Block: []byte("Content-Type: text/css\r\nX-Own: 1\r\n")}
	var d Decoder
	var r section.Reader
	out := make([]byte, 0, 1<<10)
	if n := testing.AllocsPerRun(100, func() {
		r.Start(&resp.Header, &noLimits)
		_ = d.Decode(request, &r)
		AppendResponse(out, &resp)
	}); n != 0 && !buf.Invariants { // the race detector empties pools
		t.Errorf("%v allocations", n)
	}
}
