package config

import (
	"reflect"
	"slices"
	"sync"
)

// A field is a value to fill, with the key and the tags that govern it. The
// items of a list share the list's.
type field struct {
	key   string
	tag   reflect.StructTag
	value reflect.Value
}

func (f field) address() any { return f.value.Addr().Interface() }

func (f field) with(v reflect.Value) field { return field{f.key, f.tag, v} }

func (f field) required() bool { return f.tag.Get("required") != "" }

// A member is a field that has a key, of a struct type or of one that it embeds.
type member struct {
	key   string
	tag   reflect.StructTag
	index []int
}

func (m member) of(v reflect.Value) field { return field{m.key, m.tag, v.FieldByIndex(m.index)} }

// A layout is what the tags of a struct type say. Reading them anew for each
// section would take most of the time of a reload.
type layout struct {
	members  []member
	keys     []string // of the members
	required []member
	filled   []member // those with a default, or that are structs which have one
}

var layouts sync.Map // by type

func layoutOf(t reflect.Type) *layout {
	if l, ok := layouts.Load(t); ok {
		return l.(*layout)
	}
	l := new(layout)
	l.add(t, nil)
	layouts.Store(t, l)
	return l
}

func (l *layout) add(t reflect.Type, at []int) {
	for f := range t.Fields() {
		m := member{f.Tag.Get("yaml"), f.Tag, slices.Concat(at, f.Index)}
		if f.Anonymous {
			l.add(f.Type, m.index)
		}
		if f.Anonymous || m.key == "" {
			continue
		}
		l.members, l.keys = append(l.members, m), append(l.keys, m.key)
		if (field{tag: m.tag}).required() {
			l.required = append(l.required, m)
		}
		if _, ok := f.Tag.Lookup("default"); ok || f.Type.Kind() == reflect.Struct && layoutOf(f.Type).filled != nil {
			l.filled = append(l.filled, m)
		}
	}
}

// fieldsOf lists the fields of a struct that have a key, with those of the structs that it embeds.
func fieldsOf(v reflect.Value) []field {
	members := layoutOf(v.Type()).members
	fields := make([]field, len(members))
	for i, m := range members {
		fields[i] = m.of(v)
	}
	return fields
}

// fieldOf returns the field of a struct that has a key.
func fieldOf(v reflect.Value, key string) (f field, ok bool) {
	l := layoutOf(v.Type())
	if i := slices.Index(l.keys, key); i >= 0 {
		return l.members[i].of(v), true
	}
	return f, false
}

// isSection reports whether t, or what it points to, is written as a mapping.
func isSection(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && layoutOf(t).members != nil
}
