package rulelang

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
)

// A variable never changes, and neither does the request while rules run. So a
// variable is only a name for its expression, which is worked out where it is used.

// maxSharedScope bounds what each use of a variable adds to an index.
const maxSharedScope = 16

// A frame is the state of the names outside a block.
type frame struct{ declared, blockFrom int }

func (c *compiler) enter() frame {
	outer := frame{len(c.declared), c.blockFrom}
	c.blockFrom = len(c.declared)
	return outer
}

func (c *compiler) leave(outer frame) {
	for _, name := range c.declared[outer.declared:] {
		if meanings := c.variables[name]; len(meanings) > 1 {
			c.variables[name] = meanings[:len(meanings)-1]
		} else {
			delete(c.variables, name)
		}
	}
	c.declared, c.blockFrom = c.declared[:outer.declared], outer.blockFrom
}

// initialize compiles what stands before the semicolon of an if or a switch.
func (c *compiler) initialize(s ast.Stmt) {
	if assignment, ok := s.(*ast.AssignStmt); ok {
		c.blockFrom = len(c.declared)
		c.declare(assignment)
	} else if s != nil {
		c.failf(s, "only name := value may stand here")
	}
}

func (c *compiler) declare(s *ast.AssignStmt) {
	name, ok := s.Lhs[0].(*ast.Ident)
	switch {
	case s.Tok != token.DEFINE:
		c.failf(s, "nothing can be assigned to; name a value with :=, or change the request with an action")
		return
	case !ok || len(s.Lhs) != 1 || len(s.Rhs) != 1:
		c.failf(s, "expected one name := one value")
		return
	case slices.Contains([]string{"req", "strings", "true", "false", "nil"}, name.Name):
		c.failf(s, "%s cannot be redefined", name.Name)
		return
	}
	if meanings := c.variables[name.Name]; len(meanings) > 0 && meanings[len(meanings)-1].declaration >= c.blockFrom {
		c.failf(s, "%s is already defined in this block", name.Name)
	}
	v := c.expression(s.Rhs[0])
	if v.scope, v.parts = slices.Clip(v.scope), slices.Clip(v.parts); len(v.scope) > maxSharedScope {
		v.scope = nil
	}
	v.declaration = len(c.declared)
	c.variables[name.Name], c.declared = append(c.variables[name.Name], v), append(c.declared, name.Name)
}

func (c *compiler) identifier(e *ast.Ident) value {
	if meanings := c.variables[e.Name]; len(meanings) > 0 {
		return meanings[len(meanings)-1]
	}
	switch e.Name {
	case "true":
		return always
	case "false":
		return c.not(always)
	case "nil":
		return value{typ: typeNil}
	}
	return c.unknown(e, "name", e.Name, maps.Keys(c.variables))
}
