package rulelang

import (
	"cmp"
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"iter"
	"slices"
)

const (
	// Rules are parsed as the body of this function.
	opening, closing = "package p;func _(){", "\n}"
	// pieceSize is about how much text is a syntax tree at one time.
	pieceSize = 32 << 10
)

// A piece is some statements of the source, or the syntax error that ends it.
type piece struct {
	statements []ast.Stmt
	shift      int // from an offset in its syntax tree to one in the source
	cause      string
	at         int // the offset of the error
}

// statements yields the statements of the source, up to its first syntax error.
// The next are parsed meanwhile, which is half the work.
func (c *compiler) statements() iter.Seq[ast.Stmt] {
	return func(yield func(ast.Stmt) bool) {
		parsed, done := make(chan piece, 8), make(chan struct{})
		defer close(done)
		go func() {
			defer close(parsed)
			for p := range pieces(c.source) {
				select {
				case parsed <- p:
				case <-done:
					return
				}
			}
		}()
		for p := range parsed {
			if c.shift = p.shift; p.cause != "" {
				c.failAt(p.at, Error{Cause: p.cause})
				return
			}
			for _, s := range p.statements {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// pieces cuts the source between statements, and parses each piece. It finds a brace
// that has no partner by itself, so that no piece can close the function around it.
func pieces(source string) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		var s scanner.Scanner
		var open []int // the offsets of braces
		file := token.NewFileSet().AddFile("", -1, len(source))
		var bad piece
		s.Init(file, []byte(source), func(at token.Position, cause string) {
			if bad.cause == "" {
				bad = piece{cause: cause, at: at.Offset}
			}
		}, 0)
		for from, previous := 0, token.SEMICOLON; ; {
			pos, tok, _ := s.Scan()
			switch at := file.Offset(pos); {
			case bad.cause != "":
				yield(bad)
				return
			case tok == token.LBRACE:
				open = append(open, at)
			case tok == token.RBRACE && len(open) > 0:
				open = open[:len(open)-1]
			case tok == token.RBRACE:
				yield(piece{cause: "this } closes nothing", at: at})
				return
			case tok == token.EOF && len(open) > 0:
				yield(piece{cause: "this { is not closed", at: open[len(open)-1]})
				return
			case tok == token.EOF:
				yield(parse(source, from, len(source)))
				return
			case (tok == token.IF || tok == token.SWITCH) && previous == token.SEMICOLON && len(open) == 0 && at-from >= pieceSize:
				if !yield(parse(source, from, at)) {
					return
				}
				from = at
			}
			previous = tok
		}
	}
}

func parse(source string, from, to int) piece {
	p := piece{shift: from - len(opening)}
	file, err := parser.ParseFile(token.NewFileSet(), "", opening+source[from:to]+closing, parser.SkipObjectResolution)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok { // those after the first mostly follow from it
		first := slices.MinFunc(list, func(a, b *scanner.Error) int { return cmp.Compare(a.Pos.Offset, b.Pos.Offset) })
		p.cause, p.at = first.Msg, min(max(first.Pos.Offset+p.shift, from), to)
	} else {
		p.statements = file.Decls[0].(*ast.FuncDecl).Body.List
	}
	return p
}

// offset returns where a position of the piece in hand lies in the source.
func (c *compiler) offset(pos token.Pos) int { return int(pos) - 1 + c.shift }

// spelling returns the source of a name.
func (c *compiler) spelling(n ast.Node) string {
	return c.source[c.offset(n.Pos()):min(c.offset(n.End()), len(c.source))]
}
