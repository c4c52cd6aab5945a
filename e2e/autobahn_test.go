//go:build suites

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"strconv"
	"testing"
)

var autobahnCases = flag.String("autobahn.cases", "", "the cases to run in place of the usual ones, such as 12.* or *")

// A client's messages come back to it, since it may publish on the channel that it subscribes to.
const echoHub = "subscribe: anyone, client_publish: '*', history: {messages: 0}, limits: {message_size: 16MiB, client_messages: 1000000}"

func TestAutobahn(t *testing.T) {
	eachOf(t, []setup{{"uring", h1, h1}, {"std", h1, h1}}, func(t *testing.T, s setup) {
		e := s.startHub(t, hubSite(echoHub))
		// Of the groups with large or many messages, the first case of each kind.
		cases, least := `"1.*", "2.*", "3.*", "4.*", "5.*", "6.*", "7.*", "10.*"`, 267
		for group, kinds := range map[int]int{9: 8, 12: 5, 13: 7} {
			for kind := range kinds {
				cases += fmt.Sprintf(`, "%d.%d.1"`, group, kind+1)
			}
		}
		if *autobahnCases != "" {
			cases, least = strconv.Quote(*autobahnCases), 1
		}
		e.write(t, "spec.json", fmt.Sprintf(`{"outdir": "report", "servers": [{"agent": "edgego", "url": "ws://%s/live/echo"}], "cases": [%s]}`, e.addr, cases))
		cmd := exec.CommandContext(t.Context(), tool(t, "wstest"), "--mode", "fuzzingclient", "--spec", "spec.json")
		cmd.Dir = e.dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		var report map[string]map[string]struct{ Behavior, BehaviorClose string }
		check(t, json.Unmarshal([]byte(e.read("report/index.json")), &report))
		counts := map[string]int{}
		for name, result := range report["edgego"] {
			counts[result.Behavior]++
			for _, verdict := range []string{result.Behavior, result.BehaviorClose} {
				if verdict != "OK" && verdict != "INFORMATIONAL" {
					t.Errorf("case %s: %+v", name, result)
				}
			}
		}
		if t.Log(counts); len(report["edgego"]) < least {
			t.Errorf("only %d cases ran", len(report["edgego"]))
		}
	})
}
