package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"go.yaml.in/yaml/v4"
)

// includeKey is the one top-level key that is no field of Config.
const includeKey = "include"

// A source gathers the top-level entries of a file and of all that it includes.
type source struct {
	*decoder
	found  []entry
	open   []fs.FileInfo            // the chain of includes being read
	seen   map[uint64][]fs.FileInfo // by the hash of their content
	broken bool                     // some file could not be read or parsed
}

func newSource(d *decoder) source { return source{decoder: d, seen: map[uint64][]fs.FileInfo{}} }

// readMain reads the configuration that starts at path, and notes in c where it
// came from. It also reports whether every file could be read.
func (d *decoder) readMain(c *Config, path string) (entries []entry, complete bool) {
	d.at[c] = Position{File: path, Line: 1, Column: 1}
	s := newSource(d)
	var err error
	if c.File, err = filepath.Abs(path); err != nil {
		s.abandon(Position{File: path}, err)
	}
	s.read(path, Position{})
	return s.found, !s.broken
}

func (s *source) abandon(at Position, err error) {
	s.broken = true
	s.failf(at, "%v", err)
}

// read gathers the file at path, which was asked for at from. A file that two
// patterns match is read once.
func (s *source) read(path string, from Position) {
	data, info, err := s.readUpTo(s.pathOf(path), maxSourceSize)
	hash := xxh3.Hash(data)
	same := func(other fs.FileInfo) bool { return info == other || os.SameFile(info, other) } // a text that stands in has none
	switch {
	case err != nil:
		s.abandon(from, err)
		return
	case slices.ContainsFunc(s.open, same):
		s.failf(from, "%s includes itself, directly or through other files", path)
		return
	case slices.ContainsFunc(s.seen[hash], same):
		return
	}
	s.open, s.seen[hash] = append(s.open, info), append(s.seen[hash], info)
	s.sources[path] = &sourceText{data: data}
	s.expanded -= Size(len(data)) // what is written out is not counted
	defer func() { s.open = s.open[:len(s.open)-1] }()

	for _, e := range s.topLevel(path, data) {
		if e.key == includeKey {
			s.include(e)
		} else {
			s.found = append(s.found, e)
		}
	}
}

func (s *source) topLevel(path string, data []byte) []entry {
	var docs []yaml.Node
	if err := yaml.Load(data, &docs, yaml.WithAllDocuments()); err != nil {
		s.abandon(explainSyntax(path, data, err))
		return nil
	}
	docs = slices.DeleteFunc(docs, func(doc yaml.Node) bool { return len(doc.Content) == 0 || isNull(doc.Content[0]) })
	if len(docs) == 0 {
		return nil
	}
	s.file = path
	if len(docs) > 1 {
		s.failf(s.position(docs[1].Content[0]), "a file holds one YAML document; use include to split a configuration")
	}
	root := docs[0].Content[0]
	if root.Kind != yaml.MappingNode {
		s.abandon(s.position(root), fmt.Errorf("expected a mapping with keys such as sites, found %s", describe(root)))
		return nil
	}
	return s.entries(root, 0)
}

// globQuoter hides the characters of a folder's name from filepath.Glob.
var globQuoter = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func (s *source) include(e entry) {
	var patterns []string
	s.file = e.at.File
	s.decode(field{key: includeKey, value: reflect.ValueOf(&patterns).Elem()}, e.value)
	for i, pattern := range patterns {
		s.file = e.at.File
		at := s.at[&patterns[i]]
		switch {
		case pattern == "": // its error has been reported
			s.broken = true
		case !strings.ContainsAny(pattern, "*?["):
			s.read(s.refer(pattern), at)
		default:
			paths, err := s.matching(pattern)
			if err != nil {
				s.abandon(at, fmt.Errorf("%q: %w", pattern, err))
			}
			for _, path := range paths {
				// As in a shell, a wildcard passes over editors' hidden files.
				if !hidden(path) || hidden(pattern) {
					s.read(path, at)
				}
			}
		}
	}
}

func hidden(path string) bool {
	return strings.HasPrefix(filepath.Base(strings.TrimPrefix(path, SharedPrefix)), ".")
}

// explainSyntax places a YAML error, and adds the fix for the usual ones.
func explainSyntax(path string, data []byte, err error) (Position, error) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Position{File: path}, err
	}
	if e.Stage == yaml.ReaderStage { // which knows only the byte's offset
		before := data[:min(e.Mark.Index, len(data))]
		line := before[bytes.LastIndexByte(before, '\n')+1:]
		at := Position{path, bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(line) + 1}
		return at, fmt.Errorf("%s; save the file as UTF-8", e.Message)
	}

	at := Position{path, e.Mark.Line, e.Mark.Column}
	var previous, line string
	if lines := strings.Split("\n"+string(data), "\n"); 0 < at.Line && at.Line < len(lines) {
		previous, line = lines[at.Line-1], lines[at.Line]
	}
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return at, errors.New("this line is indented with a tab; YAML needs spaces")
	case strings.HasPrefix(line, "```"):
		return at, errors.New("this line is Markdown's, not YAML; delete it")
	case strings.ContainsRune(previous+line, '\u00A0'):
		return at, fmt.Errorf("%s; this line, or the one before, has a no-break space in place of a space", e.Message)
	case strings.HasPrefix(e.Message, "unknown anchor '."):
		return at, errors.New(`a value that starts with * needs quotes, as in "*.example.com"`)
	case strings.Contains(e.ContextMsg, "flow") && strings.Contains(line, "${"):
		return at, fmt.Errorf(`%s; inside [] or {}, a variable needs quotes, as in "${NAME}"`, e.Message)
	case strings.HasPrefix(e.ContextMsg, "while parsing a block"):
		return at, fmt.Errorf("%s; check this line's indentation against the block that starts on line %d", e.Message, e.ContextMark.Line)
	case e.ContextMsg != "" && e.ContextMark.Line != at.Line:
		return at, fmt.Errorf("%s (%s that starts on line %d)", e.Message, e.ContextMsg, e.ContextMark.Line)
	}
	return at, errors.New(e.Message)
}
