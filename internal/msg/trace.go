package msg

import "fmt"

// Trace records why a request fares as it does, for edgego explain. A request
// with one may be fetched, but changes nothing: it is not stored, counted
// against a limit, mirrored or published.
type Trace struct{ Steps []Step }

// Step is what one stage did, in words for users.
type Step struct {
	Stage string `json:"stage"`
	Text  string `json:"text"`
}

// Note adds a step. Callers test for a nil Trace first, which keeps the arguments off the heap.
func (t *Trace) Note(stage, format string, args ...any) {
	t.Steps = append(t.Steps, Step{stage, fmt.Sprintf(format, args...)})
}
