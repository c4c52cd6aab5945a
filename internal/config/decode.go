package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A decoder fills a Config from YAML nodes, led by the types and their tags.
// It never stops at a mistake: it notes it and leaves that value zero.
type decoder struct {
	machine
	sharing
	file string // the file that the nodes in hand came from
	// at maps the address of every value that was written down, even wrongly,
	// to where. A value that is not in it has its default.
	at       map[any]Position
	sources  map[string]*sourceText // by path
	loaded   map[any]any            // by loadOnce
	expanded Size
	errs     Errors
}

func newDecoder(m machine) *decoder {
	return &decoder{machine: m, at: make(map[any]Position), sources: make(map[string]*sourceText), loaded: make(map[any]any)}
}

func (d *decoder) failf(at Position, format string, args ...any) {
	d.errs = append(d.errs, Error{at, fmt.Sprintf(format, args...)})
}

func (d *decoder) position(n *yaml.Node) Position { return Position{d.file, n.Line, n.Column} }

// dir is where relative paths start.
func (d *decoder) dir() string {
	if name, ok := d.sharedName(d.file); ok {
		return filepath.Join(d.home, filepath.Dir(name))
	}
	return filepath.Dir(d.file)
}

func (d *decoder) given(address any) bool {
	_, ok := d.at[address]
	return ok
}

// decode fills f from n.
func (d *decoder) decode(f field, n *yaml.Node) {
	at := d.position(n)
	d.at[f.address()] = at
	if n = d.visit(n); n == nil {
		return
	}
	switch t := f.value.Type(); {
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		d.refuse(f, at, "the tag %s means nothing here; quote the value if it starts with !", n.Tag)
	case reflect.PointerTo(t).Implements(reflect.TypeFor[nodal]()):
		f.address().(nodal).fromNode(d, f, n)
	case t.Implements(reflect.TypeFor[nodal]()):
		f.value.Set(newBehind(t))
		f.value.Interface().(nodal).fromNode(d, f, n)
	case t == reflect.TypeFor[[]int]():
		d.decodeCPUs(f, n)
	case t.Kind() == reflect.Slice:
		d.decodeList(f, n)
	case t == reflect.TypeFor[map[int]string]() && (n.Kind == yaml.MappingNode || isNull(n)):
		d.decodeByStatus(f, n)
	case t.Kind() == reflect.Map && (n.Kind == yaml.MappingNode || isNull(n)):
		d.decodeMap(f, n)
	case isSection(t) && (n.Kind == yaml.MappingNode || isNull(n) && t.Kind() == reflect.Struct):
		if t.Kind() == reflect.Pointer {
			f.value.Set(reflect.New(t.Elem()))
		}
		section := reflect.Indirect(f.value)
		d.decodeStruct(section, at, d.entries(n, 0))
		if c, ok := section.Addr().Interface().(checked); ok {
			c.check(d)
		}
	case n.Kind == yaml.ScalarNode && !isNull(n):
		d.decodeScalar(f, n, at)
	default:
		d.refuse(f, at, "expected %s, found %s%s", expected(t), describe(n), shapeAdvice(f, n.Kind == yaml.SequenceNode, ""))
	}
}

func (d *decoder) decodeScalar(f field, n *yaml.Node, at Position) {
	text, err := d.expand(n.Value)
	if !d.charge(n, Size(len(text))) {
		return
	}
	if err == nil {
		err = d.parse(f, text)
	}
	if err != nil {
		d.refuse(f, at, "%v%s", err, shapeAdvice(f, false, text))
	}
}

// refuse notes that f cannot be read. A section then has its defaults, whose absence would pass for further mistakes.
func (d *decoder) refuse(f field, at Position, format string, args ...any) {
	d.failf(at, "%s: %s", f.key, fmt.Sprintf(format, args...))
	if f.value.Kind() == reflect.Struct {
		d.fill(f.value)
	}
}

// decodeList appends to f, which earlier files may have added to.
func (d *decoder) decodeList(f field, n *yaml.Node) {
	nodes, start := items(n), f.value.Len()
	if len(nodes) == 0 && f.tag.Get("required") == "true" {
		d.failf(d.position(n), "%s: the list is empty", f.key)
	}
	// Growing first keeps the addresses in d.at valid.
	f.value.Grow(len(nodes))
	f.value.SetLen(start + len(nodes))
	for i, item := range nodes {
		d.decode(f.with(f.value.Index(start+i)), item)
	}
}

// decodeCPUs fills a list in which one item may stand for many.
func (d *decoder) decodeCPUs(f field, n *yaml.Node) {
	var cpus []int
	for _, item := range items(n) {
		var set cpuSet
		d.decode(f.with(reflect.ValueOf(&set).Elem()), item)
		if !d.charge(item, Size(len(set.cpus))*nodeCost) {
			return
		}
		cpus = append(cpus, set.cpus...)
	}
	slices.Sort(cpus)
	f.value.Set(reflect.ValueOf(slices.Compact(cpus)))
}

// decodeMap adds to f, which earlier files may have added to.
func (d *decoder) decodeMap(f field, n *yaml.Node) {
	if f.value.IsNil() {
		f.value.Set(reflect.MakeMap(f.value.Type()))
	}
	for _, e := range d.entries(n, 0) {
		key := reflect.ValueOf(e.key)
		if f.value.Type().Elem().Kind() != reflect.Pointer {
			item := reflect.New(f.value.Type().Elem()).Elem()
			d.decode(f.with(item), e.value)
			f.value.SetMapIndex(key, item)
			continue
		} else if first := f.value.MapIndex(key); first.IsValid() {
			d.failf(e.at, "%s: %q is already defined at %s", f.key, e.key, d.at[first.Interface()])
			continue
		}
		item := reflect.New(f.value.Type().Elem()).Elem()
		d.decode(field{key: e.key, value: item}, e.value)
		if item.IsNil() { // it was wrong; keep its name known
			item.Set(reflect.New(item.Type().Elem()))
		}
		d.at[item.Interface()] = e.at
		f.value.SetMapIndex(key, item)
	}
}

// decodeByStatus fills a map whose keys are the statuses of errors.
func (d *decoder) decodeByStatus(f field, n *yaml.Node) {
	values := make(map[int]string)
	for _, e := range d.entries(n, 0) {
		var value string
		d.decode(f.with(reflect.ValueOf(&value).Elem()), e.value)
		status, err := parseInt(e.key)
		if err != nil || status < 400 || status > 599 || len(e.key) != 3 {
			d.failf(e.at, "%s: expected a status from 400 to 599, found %q", f.key, e.key)
		}
		values[status] = value
	}
	f.value.Set(reflect.ValueOf(values))
}

// decodeStruct fills v, which starts at start, from entries and its defaults.
// Only at the top level, where entries come from many files, can a key repeat.
func (d *decoder) decodeStruct(v reflect.Value, start Position, entries []entry) {
	d.at[v.Addr().Interface()] = start
	layout := layoutOf(v.Type())
	keys := layout.keys
	if v.Type() == reflect.TypeFor[Config]() {
		keys = append(slices.Clip(keys), includeKey)
	}

	var misspelt []string
	for _, e := range entries {
		d.file = e.at.File
		f, known := fieldOf(v, e.key)
		if !known {
			advice, meant := explainKey(v.Type(), e.key, keys)
			d.failf(e.at, "unknown key %q%s", e.key, advice)
			misspelt = append(misspelt, meant)
			continue
		}
		if kind := f.value.Kind(); d.given(f.address()) && kind != reflect.Slice && kind != reflect.Map {
			d.failf(e.at, "%s is already set at %s", e.key, d.at[f.address()])
			continue
		}
		d.decode(f, e.value)
	}
	d.fill(v)

	for _, key := range misspelt { // one mistake, one error
		if f, known := fieldOf(v, key); known && !d.given(f.address()) {
			d.at[f.address()] = start
		}
	}
	for _, m := range layout.required {
		if !d.given(m.of(v).address()) && !d.spent() {
			d.failf(start, "this %s needs %q", strings.ToLower(wordStart.ReplaceAllString(v.Type().Name(), "$1 $2")), m.key)
		}
	}
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// fill gives their defaults to the fields of v that were not written down.
func (d *decoder) fill(v reflect.Value) {
	for _, m := range layoutOf(v.Type()).filled {
		f := m.of(v)
		text, ok := f.tag.Lookup("default")
		switch {
		case d.given(f.address()):
		case f.value.Kind() == reflect.Struct:
			d.fill(f.value)
		case ok && f.value.Kind() == reflect.Slice:
			item := f.with(reflect.Zero(f.value.Type().Elem()))
			for text := range strings.SplitSeq(text, ",") {
				f.value.Set(reflect.Append(f.value, d.tagValue(item, text)))
			}
		case ok:
			f.value.Set(d.tagValue(f, text))
		}
	}
}

func expected(t reflect.Type) string {
	if e, ok := newBehind(t).Interface().(described); ok {
		return e.expected()
	}
	switch {
	case t == reflect.TypeFor[*TLS]():
		return "auto, internal or a mapping such as {cert: cert.pem, key: key.pem}"
	case t == reflect.TypeFor[*Static]():
		return "a folder or a mapping"
	case t.Kind() == reflect.Map, isSection(t):
		return "a mapping"
	}
	return "a single value"
}
