package headers

import (
	"maps"
	"slices"
	"testing"

	"edgego/internal/config"
	"edgego/internal/msg"
)

func TestEveryVariableHasAValue(t *testing.T) {
	if got, want := slices.Sorted(maps.Keys(variables)), slices.Sorted(slices.Values(config.HeaderVariables)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStoredBlockIsFilteredInACopy(t *testing.T) {
	const stored = "Server: a\r\nServer-Timing: b\r\nx_debug: c\r\nDate: d\r\nserver: e\r\n"
	block, req := []byte(stored), new(msg.Request)
	origin := msg.HandlerFunc(func(req *msg.Request) (*msg.Response, error) {
		resp := req.Respond(200)
		resp.Block = block
		return resp, nil
	})
	stage := &ID{NewResponse(&config.HeaderChanges{
		Remove: []config.FieldName{"X-Debug*"}, Set: config.FieldValues{{Name: "Server", Parts: []string{"ours"}}},
	}, true, origin)}
	if n := testing.AllocsPerRun(100, func() {
		resp, _ := msg.Run(stage, req)
		if string(resp.Block) != "Server-Timing: b\r\nDate: d\r\n" || string(resp.Header.Find("Server")) != "ours" || string(block) != stored {
			t.Fatalf("sent %q, and stored %q", resp.Block, block)
		}
		req.Finish(msg.Outcome{})
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
