package http3

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"
)

const greeting = "\x00\x04\x00"

// uniStreams has the code for each stream. One that is in order ends as a
// closed critical stream, having been read to its end.
var uniStreams = map[string]Code{
	"":         0,
	"\x40":     0,
	"\x21more": 0,
	"\x01":     StreamCreationError,

	Preface + Padding: ClosedCriticalStream,
	greeting + "\x0d\x01\x05" + "\x0d\x01\x05" + "\x07\x01\x04" + "\x07\x02\x40\x00": ClosedCriticalStream,
	greeting + "\x80\x0f\x07\x00\x04\x00u=1":                                         ClosedCriticalStream,
	"\x00\x04\x06\x01\x10\x06\x10\x07\x10":                                           ClosedCriticalStream,

	"\x00" + Padding:               MissingSettings,
	"\x00\x04\x04\x06\x01\x06\x01": SettingsError,
	"\x00\x04\x02\x00\x01":         SettingsError,
	"\x00\x04\x02\x02\x01":         SettingsError,
	"\x00\x04\x02\x05\x01":         SettingsError,
	"\x00\x04\x01\x06":             FrameError,
	"\x00\x04\x50\x00":             ExcessiveLoad,

	greeting + "\x04\x00":                 FrameUnexpected,
	greeting + "\x00\x00":                 FrameUnexpected,
	greeting + "\x01\x00":                 FrameUnexpected,
	greeting + "\x05\x00":                 FrameUnexpected,
	greeting + "\x09\x00":                 FrameUnexpected,
	greeting + "\x07\x00":                 FrameError,
	greeting + "\x07\x02\x00\x00":         FrameError,
	greeting + "\x0d\x3f":                 FrameError,
	greeting + "\x03\x01\x00":             IDError,
	greeting + "\x07\x01\x01\x07\x01\x02": IDError,
	greeting + "\x0d\x01\x02\x0d\x01\x01": IDError,

	"\x02\x20":                 ClosedCriticalStream,
	"\x02\x21":                 EncoderStreamError,
	"\x02\xc0\x00":             EncoderStreamError,
	"\x03\x44\x7f\x81\x01\x48": ClosedCriticalStream,
	"\x03\x80":                 DecoderStreamError,
	"\x03\x7f\x01\x00":         DecoderStreamError,
}

func codeOf(err *Error) Code {
	if err == nil {
		return 0
	}
	return err.Code
}

func TestUnidirectionalStreams(t *testing.T) {
	for stream, want := range uniStreams {
		if got := codeOf(new(Peer).Follow(strings.NewReader(stream))); got != want {
			t.Errorf("%q: got %#x, want %#x", stream, got, want)
		}
	}
	var p Peer
	for _, want := range []Code{ClosedCriticalStream, StreamCreationError} {
		for _, stream := range []string{greeting, "\x02", "\x03"} {
			if got := codeOf(p.Follow(strings.NewReader(stream))); got != want {
				t.Errorf("%q: got %#x, want %#x", stream, got, want)
			}
		}
	}
}

// FuzzFollow checks that the verdict does not depend on how the bytes arrive.
func FuzzFollow(f *testing.F) {
	for stream := range uniStreams {
		f.Add([]byte(stream))
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		whole, split := new(Peer).Follow(bytes.NewReader(p)), new(Peer).Follow(iotest.OneByteReader(bytes.NewReader(p)))
		if whole != split {
			t.Errorf("%v, but byte by byte %v", whole, split)
		}
	})
}
