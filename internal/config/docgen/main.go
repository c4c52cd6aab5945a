// Docgen writes the configuration reference from the types of package config:
// their comments are its text, and their tags its keys, defaults and bounds.
//
// Usage: docgen DIR configuration.md
package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"
)

// preamble explains the syntax, which no field's comment can.
//
//go:embed preamble.md
var preamble string

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: docgen DIR configuration.md")
	}
	page, err := generate(os.Args[1])
	if err == nil {
		err = os.WriteFile(os.Args[2], page, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A section is a struct that is written as a mapping.
type section struct {
	doc    string
	fields []*ast.Field // those that have a key
}

type generator struct {
	sections map[string]section // by type name
	paths    map[string]string  // by type name: where a section first occurs, and is described
	out      bytes.Buffer
}

// parseSchema reads the files of the package in dir that hold the schema.
func parseSchema(dir string) (*doc.Package, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "schema_*.go"))
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, path := range append(paths, filepath.Join(dir, "config.go")) {
		file, err := parser.ParseFile(fset, path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return doc.NewFromFiles(fset, files, "config")
}

func generate(dir string) ([]byte, error) {
	pkg, err := parseSchema(dir)
	if err != nil {
		return nil, err
	}
	g := generator{sections: make(map[string]section), paths: make(map[string]string)}
	structs := make(map[string]*ast.StructType)
	for _, t := range pkg.Types {
		structs[t.Name], _ = t.Decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType)
	}
	for _, t := range pkg.Types {
		fields := keyedFields(structs, t.Name)
		if fields == nil {
			continue
		}
		// "Pool is a group..." reads as "A group..." under its heading.
		text := strings.TrimPrefix(strings.TrimPrefix(t.Doc, t.Name+" is "), t.Name+" are ")
		g.sections[t.Name] = section{strings.ToUpper(text[:1]) + text[1:], fields}
	}
	g.out.WriteString(preamble)
	err = g.write("Top level", "", g.sections["Config"])
	return g.out.Bytes(), err
}

// keyedFields lists the fields of a struct that have a key, with those of the structs that it embeds.
func keyedFields(structs map[string]*ast.StructType, name string) (fields []*ast.Field) {
	if structs[name] == nil {
		return nil
	}
	for _, f := range structs[name].Fields.List {
		if f.Names == nil {
			fields = append(fields, keyedFields(structs, elementName(f.Type))...)
		} else if tagOf(f).Get("yaml") != "" {
			fields = append(fields, f)
		}
	}
	return fields
}

// write adds the table of s, and then those of the sections within it.
func (g *generator) write(heading, prefix string, s section) error {
	fmt.Fprintf(&g.out, "\n## %s\n\n%s\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n", heading, oneLine(s.doc))
	for _, f := range s.fields {
		if f.Doc == nil {
			return fmt.Errorf("the field %s has no comment", f.Names[0])
		}
		tag := tagOf(f)
		fmt.Fprintf(&g.out, "| `%s` | %s | %s | %s |\n", tag.Get("yaml"), g.value(f, prefix), defaultOf(tag), oneLine(f.Doc.Text()))
	}
	for _, f := range s.fields {
		if inner, path, ok := g.sectionOf(f, prefix); ok && path == pathOf(f, prefix) {
			if err := g.write("`"+path+"`", path+".", inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// sectionOf returns the section that f holds, if any, and the path under which it is described.
func (g *generator) sectionOf(f *ast.Field, prefix string) (s section, path string, ok bool) {
	name := elementName(f.Type)
	g.paths[name] = cmp.Or(g.paths[name], pathOf(f, prefix))
	s, ok = g.sections[name]
	return s, g.paths[name], ok
}

func pathOf(f *ast.Field, prefix string) string {
	path := prefix + tagOf(f).Get("yaml")
	switch f.Type.(type) {
	case *ast.ArrayType:
		path += "[]"
	case *ast.MapType:
		path += ".NAME"
	}
	return path
}

// nouns names the values of a Go type, or of an "as" tag, for users.
var nouns = map[string]string{
	"bool": "boolean", "int": "number", "Size": "size", "time.Duration": "duration",
	"netip.Prefix": "network", "Origin": "URL", "Listener": "address", "link": "URL", "directory": "URL",
	"file's URL path": "URL path", "field value": "text", "MAC key": "secret", "string": "text",
	"admin address": "address", "log path": "path", "server name": "host", "authority": "host",
}

// value describes what f accepts.
func (g *generator) value(f *ast.Field, prefix string) string {
	tag := tagOf(f)
	text := cmp.Or(tag.Get("as"), elementName(f.Type))
	if enum := tag.Get("enum"); enum != "" {
		text = code(enum)
	}
	if noun, ok := nouns[text]; ok {
		text = noun
	}
	if _, path, ok := g.sectionOf(f, prefix); ok {
		anchor := strings.NewReplacer(".", "", "[]", "").Replace(strings.ToLower(path))
		text = fmt.Sprintf("[mapping](#%s)", anchor)
	}
	switch t := f.Type.(type) {
	case *ast.ArrayType:
		text += " list"
	case *ast.MapType:
		text += map[string]string{"string": " by name", "int": " by status"}[elementName(t.Key)]
	}
	switch least, most := tag.Get("min"), tag.Get("max"); {
	case most != "":
		text += fmt.Sprintf(", %s to %s", least, most)
	case least != "":
		text += ", from " + least
	}
	return text
}

func defaultOf(tag reflect.StructTag) string {
	if tag.Get("required") != "" {
		return "required"
	}
	if text, ok := tag.Lookup("default"); ok {
		return code(text)
	}
	return ""
}

// elementName returns the name of the type under any lists, maps and pointers.
func elementName(t ast.Expr) string {
	name := types.ExprString(t)
	return name[strings.LastIndexAny(name, "]*")+1:]
}

func tagOf(f *ast.Field) reflect.StructTag {
	if f.Tag == nil {
		return ""
	}
	return reflect.StructTag(strings.Trim(f.Tag.Value, "`"))
}

// code sets each item of a comma-separated list as code.
func code(list string) string { return "`" + strings.ReplaceAll(list, ",", "`, `") + "`" }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
