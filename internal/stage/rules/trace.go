package rules

import (
	"fmt"

	"edgego/internal/msg"
	"edgego/internal/rulelang"
)

func (s *Stage) noteRules(t *msg.Trace, effects []rulelang.Effect) {
	if len(effects) == 0 {
		t.Note("rules", "none fires")
	}
	for _, e := range effects {
		t.Note("rules", "%s:%d %s", s.Rules.Source, e.Line, s.describe(e))
	}
}

func (s *Stage) noteRow(t *msg.Trace, row rulelang.Effect, found bool) {
	if found {
		t.Note("redirects", "%s:%d %s", s.Redirects.File, row.Line, s.describe(row))
	} else {
		t.Note("redirects", "no row matches")
	}
}

// describe leaves out the values of fields, which may be secret.
func (s *Stage) describe(e rulelang.Effect) string {
	switch e.Action {
	case rulelang.Redirect:
		return fmt.Sprintf("redirects to %s with status %d", e.Value, e.Status)
	case rulelang.Abort:
		return fmt.Sprintf("refuses the request with status %d", e.Status)
	case rulelang.Respond:
		return fmt.Sprintf("responds with status %d", e.Status)
	case rulelang.Rewrite:
		return fmt.Sprintf("rewrites the target to %s", e.Value)
	case rulelang.SetHeader:
		return fmt.Sprintf("sets the request's %s", e.Name)
	case rulelang.DelHeader:
		return fmt.Sprintf("removes the request's %s", e.Name)
	case rulelang.SetResponseHeader:
		return fmt.Sprintf("sets the response's %s", e.Name)
	case rulelang.AddResponseHeader:
		return fmt.Sprintf("adds to the response's %s", e.Name)
	case rulelang.UsePool:
		return "chooses the pool " + s.RulePools[e.Pool].Name
	case rulelang.BypassCache:
		return "bypasses the cache"
	}
	return "ends the rules"
}
