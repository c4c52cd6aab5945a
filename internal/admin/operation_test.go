package admin

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOperationsRefuseWhatTheyCannotRead(t *testing.T) {
	echo := operation(func(_ context.Context, p Purge) (Purge, error) { return p, nil })
	for body, want := range map[string]string{
		`{"tags": ["a"]}` + "\n": `{"tags":["a"]}`,
		`{"tag": ["a"]}`:         `400,"detail":"the body is not the JSON object that is expected: json: unknown field \"tag\"`,
		`{"urls": "a"}`:          `400,"detail":"\"urls\" takes a []string, not a JSON string`,
		`{} {"all": true}`:       `more follows its end`,
		``:                       `"status":400`,
		`{"urls": ["` + strings.Repeat("x", maxBody): `413,"detail":"the body exceeds the limit of 8 MiB`,
	} {
		w := httptest.NewRecorder()
		if echo(w, httptest.NewRequest("POST", "/", strings.NewReader(body))); !strings.Contains(w.Body.String(), want) {
			t.Errorf("%.40q gives %s", body, w.Body)
		}
	}
}
