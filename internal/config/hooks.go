package config

import (
	"errors"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v4"
)

// A type of the schema takes part in its own decoding by these methods, on its pointer.
type (
	// textual is read from one value. For a section that is its short form, and its defaults are filled in.
	textual interface {
		fromText(d *decoder, text string) error
	}
	// nodal reads its YAML by itself.
	nodal interface {
		fromNode(d *decoder, f field, n *yaml.Node)
	}
	// checked is a section that looks itself over once its mapping is read.
	checked interface{ check(d *decoder) }
	// described says how it is written, to follow "expected".
	described interface{ expected() string }
)

// errOff from fromText leaves a section's pointer nil.
var errOff = errors.New("off")

// newBehind returns a pointer to a new t, or if t is a pointer to what it points to.
func newBehind(t reflect.Type) reflect.Value {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return reflect.New(t)
}

func (d *decoder) parseTextual(t reflect.Type, text string) (any, error) {
	pointer := newBehind(t)
	value, ok := pointer.Interface().(textual)
	if !ok {
		return nil, fmt.Errorf("expected %s, found %q", expected(t), text)
	} else if pointer.Elem().Kind() == reflect.Struct {
		d.fill(pointer.Elem())
	}
	switch err := value.fromText(d, text); {
	case errors.Is(err, errOff):
		return reflect.Zero(t).Interface(), nil
	case t.Kind() == reflect.Pointer:
		return value, err
	default:
		return pointer.Elem().Interface(), err
	}
}
