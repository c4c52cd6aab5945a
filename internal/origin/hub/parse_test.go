package hub

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"edgego/internal/broadcast"
	"edgego/internal/config"
)

var smallRoute = &Route{limits: config.HubLimits{MessageSize: 100}}

func TestBatchesAsPeopleWriteThem(t *testing.T) {
	const a, b = `{"channel": "a", "text": "é"}`, `{"json": null, "Channel": "b"}`
	want := []*broadcast.Message{{Channel: "a", Kind: broadcast.Text, Data: []byte("é")}, {Channel: "b", Kind: broadcast.JSON, Data: []byte("null")}}
	for _, body := range []string{"[" + a + "," + b + "]", "\r\n [\r\n" + a + ",\r\n" + b + "]\r\n", a + "\r\n\r\n" + b + "\n", byteOrderMark + a + b} {
		if got, err := smallRoute.parseBatch([]byte(body)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v, %v", body, got, err)
		}
	}
	for _, body := range []string{"", "hello", "[" + a, "[" + a + "]" + b, a + "]", a + "," + b, "[" + a + ",]", `{"channel": "a", "text": "` + "\xe9" + `"}`} {
		if got, err := smallRoute.parseBatch([]byte(body)); err == nil {
			t.Errorf("%q gave %v", body, got)
		}
	}
}

// FuzzCommand holds that whatever a client may publish reaches JSON's subscribers as one sound packet.
func FuzzCommand(f *testing.F) {
	for _, content := range []packet{{"text": "a\r\n"}, {"json": "[1]"}, {"json": `1,"user":"x"`}, {"binary": []byte{0}}, {"text": nil, "other": []any{1}}} {
		content["channel"] = "a"
		seed, _ := msgp.AppendMapStrIntf(nil, content)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var cmd command
		if cmd.fromMsgpack(input) != nil {
			return
		}
		m, err := smallRoute.messageOf(&cmd.content)
		if err != nil {
			return
		}
		var got content
		if err := json.Unmarshal(encodeJSON(packetOf(m)), &got); err != nil {
			t.Fatal(err)
		}
		if back, err := smallRoute.messageOf(&got); err != nil || back.Kind != m.Kind || m.Kind != broadcast.JSON && !bytes.Equal(back.Data, m.Data) {
			t.Errorf("%q came back as %v, %v", m.Data, back, err)
		}
		if text := event(m); bytes.Contains(text, []byte("\r")) || bytes.Index(text, []byte("\n\n")) != len(text)-2 {
			t.Errorf("%q is not one event", text)
		}
	})
}
