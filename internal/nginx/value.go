package nginx

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edgego/internal/nginx/conf"
	"edgego/internal/nginx/pcre"
	"edgego/internal/rulelang"
)

var reference = regexp.MustCompile(`\$(?:[1-9]|\w+|\{\w+\})`)

// nameOf returns a reference in the form $name.
func nameOf(reference string) string { return "$" + strings.ToLower(strings.Trim(reference, "${}")) }

// substitute replaces the variables in an argument. It returns the first that value does not know, if any.
func substitute(arg string, value func(name string) (string, bool)) (result, unknown string) {
	return reference.ReplaceAllStringFunc(arg, func(ref string) string {
		text, ok := value(nameOf(ref))
		if !ok && unknown == "" {
			unknown = ref
		}
		return text
	}), unknown
}

// A value is a string in rules: literal text at even places, and expressions between them.
type value []string

func literal(text string) value { return value{text} }

func expression(code string) value { return value{"", code, ""} }

func (v value) plus(w value) value {
	return slices.Concat(v[:len(v)-1], value{v[len(v)-1] + w[0]}, w[1:])
}

func (v value) isConstant() bool { return len(v) == 1 }

func (v value) is(w value) bool { return slices.Equal(v, w) }

// cut splits it at the first separator that is written out.
func (v value) cut(separator string) (before, after value, found bool) {
	for i := 0; i < len(v); i += 2 {
		if left, right, found := strings.Cut(v[i], separator); found {
			return append(slices.Clone(v[:i]), left), append(value{right}, v[i+1:]...), true
		}
	}
	return v, literal(""), false
}

func (v value) String() string {
	var terms []string
	for i, part := range v {
		if i%2 == 1 {
			terms = append(terms, part)
		} else if part != "" || v.isConstant() {
			terms = append(terms, strconv.Quote(part))
		}
	}
	return strings.Join(terms, " + ")
}

func quotePattern(p *pcre.Pattern) string {
	if text := p.String(); strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(p.String())
}

var (
	requestPath  = expression("req.Path")
	requestQuery = expression("req.RawQuery")
	// requestTarget stands for $request_uri, although it is decoded.
	requestTarget = expression(`strings.TrimSuffix(req.Path + "?" + req.RawQuery, "?")`)

	builtins = map[string]value{
		"$host": expression("req.Host"), "$http_host": expression("req.Host"), "$scheme": expression("req.Scheme"),
		"$request_method": expression("req.Method"), "$remote_addr": expression("req.IP"), "$request_uri": requestTarget,
		"$https": expression(`strings.ReplaceAll(strings.TrimPrefix(req.Scheme, "http"), "s", "on")`),
	}
)

// A state is what is known of a request at some point in the rules.
type state struct {
	path, query value
	// variables has those that were set, mapped or captured. One that is nil could not be translated.
	variables map[string]value

	moved   bool // by some rewrite
	pending bool // by one that the present block has yet to act on
	hops    int  // between locations
	matches int  // that have been named
	end     func(state) code
}

func (st state) with(name string, v value) state {
	st.variables = maps.Clone(st.variables)
	st.variables[name] = v
	return st
}

// evaluate returns the value of an argument, or else the variable that has no equivalent.
func (s *server) evaluate(arg string, st state) (v value, unknown string) {
	const longest = 16 << 10 // as each set may double a value
	v, from := literal(""), 0
	for _, at := range reference.FindAllStringIndex(arg, -1) {
		w := s.variable(nameOf(arg[at[0]:at[1]]), st)
		if w == nil || len(v.String())+len(w.String()) > longest {
			return nil, arg[at[0]:at[1]]
		}
		v, from = v.plus(literal(arg[from:at[0]])).plus(w), at[1]
	}
	return v.plus(literal(arg[from:])), ""
}

func (s *server) variable(name string, st state) value {
	if v, ok := st.variables[name]; ok {
		return v
	} else if text, ok := s.constant(name); ok {
		return literal(text)
	}
	kind, key, _ := strings.Cut(name, "_")
	if key == "" { // $arg and $cookie are names like any other
		kind = ""
	}
	switch {
	case builtins[name] != nil:
		return builtins[name]
	case name == "$uri", name == "$document_uri":
		return st.path
	case name == "$args", name == "$query_string":
		return st.query
	case kind == "$http" && (isReadable(fieldName(key)) || key == "x_forwarded_proto" && len(s.realIP) > 0):
		return expression(fmt.Sprintf("req.Header(%q)", fieldName(key)))
	case kind == "$cookie":
		return expression("Find(`(?i)(?:^|[;,]) *" + key + " *= *([^;]*)`, req.Header(\"Cookie\"))[1]")
	case kind == "$arg" && st.query.is(requestQuery):
		return expression(fmt.Sprintf("req.Query(%q)", s.spelling(name)[len("$arg_"):]))
	case len(s.assignments[assignment{name: name}]) > 0: // but not on the way here
		return literal("")
	}
	return nil
}

var parameter = regexp.MustCompile(`^req\.Query\("(\w+)"\)$`)

// tested returns a value as nginx's conditions see it, with parameters that are found in any letter case and not decoded.
// A URL takes them decoded, as rules encode what goes into one.
func (v value) tested() value {
	v = slices.Clone(v)
	for i := 1; i < len(v); i += 2 {
		v[i] = parameter.ReplaceAllString(v[i], "Find(`(?i)(?:^|&)${1}=([^&]*)`, req.RawQuery)[1]")
	}
	return v
}

// isReadable reports whether rules see a field as the client sent it.
func isReadable(field string) bool {
	return rulelang.CheckFieldName(field) == nil && !isForwarding(field)
}

// constant returns what is the same for all of a server's requests.
func (s *server) constant(name string) (string, bool) {
	switch listens := s.All("listen"); {
	case name == "$server_name" && len(s.All("server_name")) > 0:
		first := s.All("server_name")[0].Args[0]
		return strings.TrimPrefix(first, "."), !strings.HasPrefix(first, "~")
	case name == "$server_port" && len(listens) > 0:
		_, port, _ := listenAddress(listens[0].Args[0])
		return port, !slices.ContainsFunc(listens, func(d *conf.Directive) bool {
			_, other, _ := listenAddress(d.Args[0])
			return other != port
		})
	}
	return "", false
}

// settled replaces the variables that have one value in a block, whatever the request.
func (s *server) settled(arg string, block *conf.Directive) string {
	return reference.ReplaceAllStringFunc(arg, func(ref string) string {
		text, ok := s.constant(nameOf(ref))
		sets := slices.Concat(s.assignments[assignment{nameOf(ref), s.Directive}], s.assignments[assignment{nameOf(ref), block}])
		slices.SortFunc(sets, func(a, b *conf.Directive) int { return a.Order - b.Order })
		for _, d := range slices.Compact(sets) {
			switch {
			case d.Parent == block, d.Parent == s.Directive && !ok:
				text, ok = d.Args[1], !strings.Contains(d.Args[1], "$")
			case d.Parent == s.Directive, d.Parent.Name == "if" && (d.Parent.Parent == block || d.Parent.Parent == s.Directive):
				return ref
			}
		}
		if !ok {
			return ref
		}
		return text
	})
}

// spelling returns a variable as it was last written. nginx ignores the letter case of cookies and parameters, and edgego does not.
func (t *translation) spelling(name string) string {
	if written := t.spellings[name]; written != "" {
		return written
	}
	return name
}
