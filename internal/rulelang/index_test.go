package rulelang

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// inOrder returns p without its indexes, so that it tries every rule.
func inOrder(p *Program) *Program {
	plain := *p
	plain.nodes = slices.Clone(p.nodes)
	for i, n := range plain.nodes {
		if n.op == opAll || n.op == opFirst {
			plain.nodes[i].c = 0
		}
	}
	return &plain
}

// An author makes up rules and requests from so few letters that they often meet.
type author struct {
	*rand.Rand
	actions int
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *author) host() string { return a.pick("a.test", "b.test", "www.a.test", "test") }

func (a *author) path() string {
	return "/" + a.pick("", "a", "b", "ab", "a/") + a.pick("", "", "a", "b/", "b/a")
}

func (a *author) condition(depth int) string {
	switch n := a.IntN(10 + 6*min(depth, 1)); n {
	case 0, 1, 2:
		return fmt.Sprintf("req.Path == %q", a.path())
	case 3:
		return fmt.Sprintf("%q == req.Host", a.host())
	case 4, 5:
		return fmt.Sprintf("strings.HasPrefix(req.Path, %q)", a.path())
	case 6:
		return fmt.Sprintf("strings.HasSuffix(req.Path, %q)", a.path()[1:])
	case 7:
		return a.pick(`strings.HasSuffix(req.Host, ".a.test")`, `strings.HasPrefix(req.Host, "www.")`, `strings.HasPrefix("/ab", req.Path)`)
	case 8:
		pattern := a.pick("^", "^", "", "(?i)^") + a.path() + a.pick("", "$", "?", "*", "|b", "(a|b)")
		return fmt.Sprintf(a.pick("Match(%q, req.Path)", "Find(%q, req.Path) != nil", "Find(%q, req.Path) == nil"), pattern)
	case 9:
		return a.pick("known", `req.Path != "/a"`, `len(req.Path) == 3`, `strings.TrimSuffix(req.Path, "/") == "/a"`)
	case 10:
		return "!(" + a.condition(depth-1) + ")"
	}
	return "(" + a.condition(depth-1) + a.pick(" && ", " || ") + a.condition(depth-1) + ")"
}

func (a *author) block(depth int) (text string) {
	for range a.IntN(1 + depth*depth*4) {
		switch a.IntN(6) {
		case 0:
			text += "switch req.Path {\n"
			for range a.IntN(2 * indexFrom) {
				text += fmt.Sprintf("case %q, %q:\n%s", a.path(), a.path(), a.block(depth-1))
			}
			text += a.pick("", "default:\n"+a.block(0)) + "}\n"
		case 1:
			for range a.IntN(2 * indexFrom) {
				text += "if " + a.condition(1) + " {\n" + a.block(0) + "} else "
			}
			fallthrough
		default:
			text += "if " + a.condition(2) + " {\n" + a.block(depth-1) + "}\n"
		}
	}
	a.actions++
	set := fmt.Sprintf("SetHeader(\"A\", \"%d\")\n", a.actions)
	return text + a.pick("", "", "", set, set, set, set, "return Abort()\n")
}

func TestIndexedEqualsInOrder(t *testing.T) {
	indexed, effects := 0, 0
	for seed := range uint64(150) {
		a := &author{Rand: rand.New(rand.NewPCG(seed, 1))}
		source := "known := " + strings.ReplaceAll(a.condition(2), "known", "true") + "\n" + a.block(2)
		p := mustCompile(t, source)
		plain := inOrder(p)
		indexed += len(p.indexes)
		for range 40 {
			target := "https://" + a.host() + a.path()
			got, want := outcome(p, target), outcome(plain, target)
			if effects += strings.Count(want, "SetHeader"); got != want {
				t.Fatalf("seed %d, %s: got %q, want %q, from\n%s", seed, target, got, want, source)
			}
		}
	}
	if indexed < 100 || effects < 3000 {
		t.Errorf("only %d indexes and %d effects were compared", indexed, effects)
	}
}

func TestRulesAreIndexed(t *testing.T) {
	for _, rule := range []string{
		`if req.Path == "/p%d/" && req.Method == "GET" { return }`,
		`if req.Host == "a.test" { if strings.HasPrefix(req.Path, "/p%d/") { return } }`,
		`if strings.HasSuffix(req.Path, "p%d/") || req.Host == "other%[1]d" { return }`,
		`if m := Find("^/p%d/(.*)", req.Path); m != nil { return }`,
		`switch req.Path { case "/p%d/", "/q%[1]d": return }`,
	} {
		var source strings.Builder
		for i := range 2000 {
			fmt.Fprintf(&source, rule+"\n", i)
		}
		p := mustCompile(t, source.String())
		x := &p.indexes[0]
		if got := x.find(nil, []byte("a.test"), []byte("/p1234/")); !slices.Equal(got, []posting{{branch: 1234}}) {
			t.Errorf("%s: the index offers %v", rule, got)
		}
	}
}

func TestNestingDoesNotMultiplyKeys(t *testing.T) {
	const level = `if req.Host == "a" || req.Host == "b" || req.Path == "/a" || req.Path == "/b" {`
	nested := strings.Repeat(level, maxNesting) + `UsePool("p")` + strings.Repeat("}", maxNesting) + "\n"
	p := mustCompile(t, strings.Repeat(nested, indexFrom))
	if keys := len(p.indexes[0].postings) + len(p.choices); keys > 1000 {
		t.Errorf("there are %d keys", keys)
	}
}

// Any text gives errors that lie within it, or a program that runs as it does
// without indexes and lets no client's text change the structure of a URL or field.
func FuzzCompile(f *testing.F) {
	for marked := range mistakes {
		f.Add(strings.Replace(marked, "‸", "", 1), "/a", "v=1")
	}
	f.Add((&author{Rand: rand.New(rand.NewPCG(1, 1))}).block(1), "/ab", "")
	f.Add("if m := Find(`^/(.*)`, req.Path); m != nil { SetHeader(\"A\", m[1]); return Rewrite(\"/b/\" + m[1] + \"?\" + req.RawQuery) }", "/a\n", "v=1")
	f.Add(`return Redirect(req.Scheme + "://" + req.Host + strings.ReplaceAll(req.Query("v"), "a", "bb") + "#c", 301)`, "/", "v=//a")
	f.Fuzz(func(t *testing.T, source, path, value string) {
		p, errs := compile(source) // which panics at an offset outside the source
		if (p == nil) == (errs == nil) {
			t.Fatalf("got the program %v and the errors %v", p, errs)
		} else if p == nil {
			return
		}
		var got, want Run
		req, host := newRequest("/?v="+url.QueryEscape(value)), []byte("a.test")
		err := p.Run(&got, req, host, []byte(path))
		if _ = inOrder(p).Run(&want, req, host, []byte(path)); !got.SameActions(&want) {
			t.Fatalf("got %q, want %q", describe(got.Effects...), describe(want.Effects...))
		}
		for _, e := range got.Effects {
			text := string(e.Value)
			if err == nil && (e.Action != Respond && strings.ContainsAny(text, "\r\n\x00") ||
				e.Action == Rewrite && (text[0] != '/' || strings.HasPrefix(text, "//") || strings.ContainsAny(text, " #"))) {
				t.Fatalf("got %q", describe(e))
			}
		}
	})
}
