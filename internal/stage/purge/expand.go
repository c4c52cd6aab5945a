package purge

import (
	"fmt"
	"regexp/syntax"
	"strings"
)

// What stands for ^, $ and .* in an expansion. No field or target has these bytes.
const begin, end, anything = "\x01", "\x02", "\x03"

// The limits on an expansion.
const (
	maxTexts = 100_000
	maxBytes = 16 << 20 // of all that is made on the way
	maxClass = 64
)

// expand returns all the texts that a regular expression spells out. A lone dot
// stands for itself, since the plug-ins do not escape those of paths and tags.
func expand(pattern string) ([]string, error) {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	e := expansion{room: maxBytes}
	if texts := e.of(re); !e.failed {
		return texts, nil
	}
	return nil, fmt.Errorf("the pattern %.200q does not come down to a list of at most %d names", pattern, maxTexts)
}

type expansion struct {
	room   int
	failed bool
}

func (e *expansion) of(re *syntax.Regexp) (texts []string) {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpWordBoundary:
		return []string{""}
	case syntax.OpBeginText:
		return []string{begin}
	case syntax.OpEndText:
		return []string{end}
	case syntax.OpAnyCharNotNL:
		return []string{"."}
	case syntax.OpLiteral:
		return e.literal(re)
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			for c := re.Rune[i]; c <= re.Rune[i+1] && !e.failed; c++ {
				texts, e.failed = append(texts, string(c)), len(texts) == maxClass
			}
		}
	case syntax.OpCapture:
		return e.of(re.Sub[0])
	case syntax.OpQuest:
		return append(e.of(re.Sub[0]), "")
	case syntax.OpStar, syntax.OpPlus:
		e.failed = e.failed || re.Sub[0].Op != syntax.OpAnyCharNotNL
		return []string{anything}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			if texts = append(texts, e.of(sub)...); len(texts) > maxTexts {
				e.failed = true
				return nil
			}
		}
	case syntax.OpConcat:
		texts = []string{""}
		for _, sub := range re.Sub {
			texts = e.product(texts, e.of(sub))
		}
	default:
		e.failed = true
	}
	return texts
}

func (e *expansion) literal(re *syntax.Regexp) []string {
	text := string(re.Rune)
	if re.Flags&syntax.FoldCase == 0 {
		return []string{text}
	}
	// The parser also makes this of a|A.
	e.failed = e.failed || len(text) > 1
	return []string{strings.ToUpper(text), strings.ToLower(text)}
}

func (e *expansion) product(heads, tails []string) (texts []string) {
	for _, head := range heads {
		for _, tail := range tails {
			if e.room -= len(head) + len(tail) + 1; e.failed || e.room < 0 || len(texts) == maxTexts {
				e.failed = true
				return nil
			}
			texts = append(texts, head+tail)
		}
	}
	return texts
}
