package key

import (
	"bytes"
	"slices"
)

// wildcard is the fixed parts of a pattern, between which any text may stand.
type wildcard [][]byte

// wildcards match what any of them does.
type wildcards []wildcard

func compile[T ~string](patterns ...T) (ws wildcards) {
	for _, pattern := range patterns {
		ws = append(ws, bytes.Split([]byte(pattern), []byte("*")))
	}
	return ws
}

func (w wildcard) matches(text []byte) bool {
	text, ok := bytes.CutPrefix(text, w[0])
	if !ok || len(w) == 1 {
		return ok && len(text) == 0
	}
	for _, part := range w[1 : len(w)-1] {
		if _, text, ok = bytes.Cut(text, part); !ok {
			return false
		}
	}
	return bytes.HasSuffix(text, w[len(w)-1])
}

func (ws wildcards) match(text []byte) bool {
	return slices.ContainsFunc(ws, func(w wildcard) bool { return w.matches(text) })
}
