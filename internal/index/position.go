package index

import "encoding/binary"

// Position is one expression per axis of an array.
type Position []*Expr

// Key identifies p among the positions made by one Builder.
func (p Position) Key() string {
	var room [24]byte
	key := room[:0]
	for _, e := range p {
		key = binary.AppendUvarint(key, uint64(e.ID))
	}
	return string(key)
}

// Flatten returns the row-major offset of a position in an array of that shape.
func (b *Builder) Flatten(at Position, shape []int) *Expr {
	flat := b.Const(0)
	for i, e := range at {
		flat = b.MulAdd(flat, shape[i], e)
	}
	return b.rejoin(flat)
}

// Unflatten is the inverse of Flatten. An offset outside the array gives a
// position that is outside on the first axis longer than 1.
func (b *Builder) Unflatten(flat *Expr, shape []int) Position {
	at, first := make(Position, len(shape)), 0
	for first < len(shape)-1 && shape[first] == 1 {
		at[first] = b.Const(0)
		first++
	}
	stride := 1
	for i := len(shape) - 1; i >= first; i-- {
		size := max(shape[i], 1)
		if at[i] = b.Div(flat, stride); i > first {
			at[i] = b.Mod(at[i], size)
		}
		stride *= size
	}
	return at
}

// Substitution replaces variables, and simplifies what results.
type Substitution struct {
	b       *Builder
	replace func(variable *Atom) *Expr
	done    map[*Atom]*Expr
}

// Substitution prepares to rewrite expressions of any Builder as expressions of b.
// Where replace returns nil, the variable stays.
func (b *Builder) Substitution(replace func(variable *Atom) *Expr) *Substitution {
	return &Substitution{b, replace, map[*Atom]*Expr{}}
}

// Apply returns e with its variables replaced.
func (s *Substitution) Apply(e *Expr) *Expr {
	sum := s.b.Const(e.Offset)
	for _, t := range e.Terms {
		sum = s.b.MulAdd(s.atom(t.Atom), t.Scale, sum)
	}
	return s.b.rejoin(sum)
}

func (s *Substitution) atom(a *Atom) *Expr {
	e, ok := s.done[a]
	if ok {
		return e
	}
	switch a.Kind {
	case Variable:
		if e = s.replace(a); e == nil {
			e = s.b.Var(a.Name, a.Max+1)
		}
	case Quotient:
		e = s.b.Div(s.Apply(a.Of), a.By)
	case Remainder:
		e = s.b.Mod(s.Apply(a.Of), a.By)
	}
	s.done[a] = e
	return e
}
