//go:build suites

package cachetests

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
)

// A test is the suite's description of one of its tests.
type test struct {
	ID          string   `json:"id"`
	Kind        string   `json:"kind"` // required if empty
	DependsOn   []string `json:"depends_on"`
	BrowserOnly bool     `json:"browser_only"`
}

// outcomes has, by test id, either true or a class of error and its message.
type outcomes map[string]any

type miss struct{ id, reason string }

// score returns how many tests of a kind apply to a proxy, and those that it misses.
func (s *suite) score(o outcomes, kind string) (total int, misses []miss) {
	for _, t := range s.tests {
		if t.BrowserOnly || cmp.Or(t.Kind, "required") != kind {
			continue
		}
		total++
		if reason := s.whyMissed(o, t.ID); reason != "" {
			misses = append(misses, miss{t.ID, reason})
		}
	}
	return total, misses
}

// whyMissed returns nothing for a test that passed, as did all it depends on.
func (s *suite) whyMissed(o outcomes, id string) string {
	if passed, _ := o[id].(bool); !passed {
		return fmt.Sprint(cmp.Or(o[id], "not run"))
	}
	t := s.tests[slices.IndexFunc(s.tests, func(t test) bool { return t.ID == id })]
	for _, dependency := range t.DependsOn {
		if reason := s.whyMissed(o, dependency); reason != "" {
			return fmt.Sprintf("depends on %s: %s", dependency, reason)
		}
	}
	return ""
}

func TestScoreHonoursDependencies(t *testing.T) {
	s := suite{tests: []test{
		{ID: "probe", Kind: "check"},
		{ID: "child", Kind: "optimal", DependsOn: []string{"probe"}},
		{ID: "grandchild", DependsOn: []string{"child"}},
		{ID: "passes", Kind: "required"},
		{ID: "absent"},
		{ID: "browser", BrowserOnly: true},
	}}
	total, misses := s.score(outcomes{"probe": []any{"Assertion", "no"}, "child": true, "grandchild": true, "passes": true}, "required")
	want := []miss{{"grandchild", "depends on child: depends on probe: [Assertion no]"}, {"absent", "not run"}}
	if total != 3 || !slices.Equal(misses, want) {
		t.Errorf("got %d tests and misses %q, want 3 and %q", total, misses, want)
	}
}
