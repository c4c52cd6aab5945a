package encoding

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"edgego/internal/encoding/codingtest"
	"edgego/internal/msg"
)

func encode(c Coding, body []byte) (form []byte, err error) {
	err = Encode(c, msg.Body{Length: int64(len(body)), Bytes: body}, func(piece []byte) error {
		form = append(form, piece...)
		return nil
	})
	return form, err
}

// A form's strong ETag promises the same bytes from every release.
// If a library or a level changes them, the tags must change too.
func TestStoredFormsKeepTheirBytes(t *testing.T) {
	for c, want := range map[Coding]string{Zstd: "03fd66e6f160", Brotli: "92406b4b6709", Gzip: "aaf754828e60"} {
		sum := sha256.New()
		for _, size := range []int{MinSize, 300_000, 5000, MinSize} {
			text := codingtest.Text(1, size)
			form, _ := encode(c, text)
			if got, err := codingtest.Decode(c.String(), form); err != nil || !bytes.Equal(got, text) {
				t.Errorf("%v, %d bytes: decoded %d, %v", c, size, len(got), err)
			}
			sum.Write(form)
		}
		if got := fmt.Sprintf("%.6x", sum.Sum(nil)); got != want && runtime.GOARCH == "amd64" { // others round differently
			t.Errorf("%v: got the sum %s, want %s", c, got, want)
		}
		if _, err := encode(c, codingtest.Noise(5000)); !errors.Is(err, ErrNoGain) {
			t.Errorf("%v: noise has a form", c)
		}
	}
}

func TestWriterSurvivesAnyFlushesAndRests(t *testing.T) {
	sources := [][]byte{codingtest.Text(1, 400_000), codingtest.Noise(100_000), bytes.Repeat([]byte("abcd"), 25_000), make([]byte, 100_000)}
	rapid.Check(t, func(t *rapid.T) {
		w := &Writer{Coding: rapid.SampledFrom([]Coding{Zstd, Brotli, Gzip}).Draw(t, "coding")}
		defer w.Release()
		var in, out []byte
		check := func(whole bool) {
			out = append(out, w.Bytes()...)
			w.Discard()
			if got, err := codingtest.Decode(w.Coding.String(), out); !bytes.Equal(got, in) || whole && err != nil {
				t.Fatalf("decoded %d of %d bytes: %v", len(got), len(in), err)
			}
		}
		for range rapid.IntRange(0, 8).Draw(t, "pieces") {
			source := rapid.SampledFrom([]int{0, 0, 0, 1, 2, 3}).Draw(t, "source")
			size := rapid.OneOf(rapid.IntRange(0, 2000), rapid.IntRange(0, len(sources[source]))).Draw(t, "size")
			in = append(in, sources[source][:size]...)
			switch w.Write(sources[source][:size]); rapid.IntRange(0, 2).Draw(t, "then") {
			case 1:
				w.Flush()
				check(false)
			case 2:
				if w.Rest(); encodersHeld.Load() != 0 {
					t.Fatal("a resting writer holds an encoder")
				}
				check(false)
			}
		}
		w.Close()
		check(true)
	})
}
