// Package index is the integer algebra behind free views: sums of multiples of
// bounded variables, and of their quotients and remainders by constants.
//
// Expressions are interned by a Builder, so equal ones are the same pointer.
package index

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Kind says what an Atom is.
type Kind uint8

// The kinds of Atom.
const (
	Variable Kind = iota
	Quotient
	Remainder
)

// Atom is a variable, or the quotient or remainder of Of by the constant By.
// Of is never negative, so truncating and flooring division agree.
type Atom struct {
	Kind     Kind
	Name     int // of a variable; its meaning is the caller's
	Of       *Expr
	By       int
	Min, Max int
	id       int
}

// Term is a multiple of an atom.
type Term struct {
	Atom  *Atom
	Scale int
}

// Expr is Offset plus the sum of Terms. Its value lies in [Min, Max].
type Expr struct {
	Offset   int
	Terms    []Term
	Min, Max int
	ID       int // unique within the Builder
}

// Builder makes and simplifies expressions. It is not safe for concurrent use.
type Builder struct {
	exprs map[string]*Expr
	atoms map[Atom]*Expr
	key   []byte
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder {
	return &Builder{exprs: map[string]*Expr{}, atoms: map[Atom]*Expr{}}
}

// Const returns the constant c.
func (b *Builder) Const(c int) *Expr { return b.intern(c, nil) }

// Var returns the variable called name, which ranges over [0, size).
func (b *Builder) Var(name, size int) *Expr {
	return b.atom(Atom{Kind: Variable, Name: name, Max: max(size-1, 0)})
}

// Add returns x + y.
func (b *Builder) Add(x, y *Expr) *Expr { return b.MulAdd(x, 1, y) }

// Shift returns x + c.
func (b *Builder) Shift(x *Expr, c int) *Expr {
	if c == 0 {
		return x
	}
	return b.intern(x.Offset+c, x.Terms)
}

// Mul returns x·c.
func (b *Builder) Mul(x *Expr, c int) *Expr {
	if c == 1 {
		return x
	}
	return b.MulAdd(x, c, &Expr{})
}

// MulAdd returns x·c + y.
func (b *Builder) MulAdd(x *Expr, c int, y *Expr) *Expr {
	var room [8]Term
	terms, xs, ys := room[:0], x.Terms, y.Terms
	for len(xs)+len(ys) > 0 {
		var t Term
		switch {
		case len(ys) == 0 || len(xs) > 0 && xs[0].Atom.id < ys[0].Atom.id:
			t, xs = Term{xs[0].Atom, xs[0].Scale * c}, xs[1:]
		case len(xs) == 0 || ys[0].Atom.id < xs[0].Atom.id:
			t, ys = ys[0], ys[1:]
		default:
			t, xs, ys = Term{xs[0].Atom, xs[0].Scale*c + ys[0].Scale}, xs[1:], ys[1:]
		}
		if t.Scale != 0 {
			terms = append(terms, t)
		}
	}
	return b.intern(x.Offset*c+y.Offset, terms)
}

func (b *Builder) atom(a Atom) *Expr {
	if a.Min == a.Max {
		return b.Const(a.Min)
	}
	e, ok := b.atoms[a]
	if !ok {
		interned := a
		interned.id = len(b.atoms)
		e = b.intern(0, []Term{{&interned, 1}})
		b.atoms[a] = e
	}
	return e
}

func (b *Builder) intern(offset int, terms []Term) *Expr {
	b.key = binary.AppendVarint(b.key[:0], int64(offset))
	for _, t := range terms {
		b.key = binary.AppendVarint(binary.AppendUvarint(b.key, uint64(t.Atom.id)), int64(t.Scale))
	}
	if e, ok := b.exprs[string(b.key)]; ok {
		return e
	}
	e := &Expr{Offset: offset, Terms: slices.Clone(terms), Min: offset, Max: offset, ID: len(b.exprs)}
	for _, t := range terms {
		lo, hi := t.Atom.Min*t.Scale, t.Atom.Max*t.Scale
		e.Min += min(lo, hi)
		e.Max += max(lo, hi)
	}
	b.exprs[string(b.key)] = e
	return e
}

// IsConst reports whether e has no variables.
func (e *Expr) IsConst() bool { return len(e.Terms) == 0 }

// Within reports whether e always lies in [0, size).
func (e *Expr) Within(size int) bool { return e.Min >= 0 && e.Max < size }

// Outside reports whether e never lies in [0, size).
func (e *Expr) Outside(size int) bool { return e.Max < 0 || e.Min >= size }

// MultipleOf reports whether e is known to be a multiple of d.
func (e *Expr) MultipleOf(d int) bool {
	return e.Offset%d == 0 && !slices.ContainsFunc(e.Terms, func(t Term) bool { return t.Scale%d != 0 })
}

// Vars calls visit with the name of each variable in e, perhaps more than once.
func (e *Expr) Vars(visit func(name int)) {
	seen := map[*Atom]bool{}
	var walk func(*Expr)
	walk = func(e *Expr) {
		for _, t := range e.Terms {
			switch a := t.Atom; {
			case a.Kind == Variable:
				visit(a.Name)
			case !seen[a]:
				seen[a] = true
				walk(a.Of)
			}
		}
	}
	walk(e)
}

// Uses reports whether the variable called name appears in e.
func (e *Expr) Uses(name int) (found bool) {
	e.Vars(func(n int) { found = found || n == name })
	return found
}

// Eval computes e, given the value of each variable.
func (e *Expr) Eval(value func(name int) int) int {
	sum := e.Offset
	for _, t := range e.Terms {
		switch a := t.Atom; a.Kind {
		case Variable:
			sum += t.Scale * value(a.Name)
		case Quotient:
			sum += t.Scale * (a.Of.Eval(value) / a.By)
		case Remainder:
			sum += t.Scale * (a.Of.Eval(value) % a.By)
		}
	}
	return sum
}

func (e *Expr) String() string {
	var parts []string
	for _, t := range e.Terms {
		part := fmt.Sprintf("v%d", t.Atom.Name)
		if a := t.Atom; a.Kind != Variable {
			part = fmt.Sprintf("(%v)%c%d", a.Of, " /%"[a.Kind], a.By)
		}
		if t.Scale != 1 {
			part += fmt.Sprintf("*%d", t.Scale)
		}
		parts = append(parts, part)
	}
	if e.Offset != 0 || len(parts) == 0 {
		parts = append(parts, fmt.Sprint(e.Offset))
	}
	return strings.Join(parts, " + ")
}
