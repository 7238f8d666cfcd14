package index

// Div returns x divided by d > 0, rounded down.
func (b *Builder) Div(x *Expr, d int) *Expr {
	if d == 1 {
		return x
	}
	whole, rest := b.divide(x, d)
	if rest.Max < d {
		return whole
	}
	if g, high, _ := b.factor(rest, d); g > 1 {
		return b.Add(whole, b.Div(high, d/g))
	}
	if len(rest.Terms) == 1 && rest.Terms[0].Scale == 1 {
		switch a := rest.Terms[0].Atom; {
		case a.Kind == Quotient:
			return b.Add(whole, b.Div(b.Shift(a.Of, rest.Offset*a.By), a.By*d))
		case a.Kind == Remainder && a.By%d == 0 && rest.Offset == 0:
			return b.Add(whole, b.Mod(b.Div(a.Of, d), a.By/d))
		}
	}
	return b.Add(whole, b.atom(Atom{Kind: Quotient, Of: rest, By: d, Min: rest.Min / d, Max: rest.Max / d}))
}

// Mod returns the remainder of x by d > 0, in [0, d).
func (b *Builder) Mod(x *Expr, d int) *Expr {
	_, rest := b.divide(x, d)
	if rest.Max < d {
		return rest
	}
	if g, high, low := b.factor(rest, d); g > 1 {
		return b.MulAdd(b.Mod(high, d/g), g, low)
	}
	for _, t := range rest.Terms {
		if a := t.Atom; a.Kind == Remainder && a.By*t.Scale%d == 0 {
			return b.Mod(b.MulAdd(a.Of, t.Scale, b.without(rest, t)), d)
		}
	}
	return b.atom(Atom{Kind: Remainder, Of: rest, By: d, Max: d - 1})
}

// divide writes x as whole·d + rest, where rest's least value is in [0, d).
func (b *Builder) divide(x *Expr, d int) (whole, rest *Expr) {
	var wholeRoom, restRoom [8]Term
	wholeTerms, restTerms, least := wholeRoom[:0], restRoom[:0], x.Offset
	for _, t := range x.Terms {
		if t.Scale%d == 0 {
			wholeTerms = append(wholeTerms, Term{t.Atom, t.Scale / d})
		} else {
			restTerms = append(restTerms, t)
			least += min(t.Atom.Min*t.Scale, t.Atom.Max*t.Scale)
		}
	}
	carry := least / d
	if least%d < 0 {
		carry--
	}
	return b.intern(carry, wholeTerms), b.intern(x.Offset-carry*d, restTerms)
}

// factor looks for a divisor g of d such that x is high·g + low, with low in [0, g).
func (b *Builder) factor(x *Expr, d int) (g int, high, low *Expr) {
	for _, t := range x.Terms {
		if c := GCD(t.Scale, d); c > max(g, 1) {
			if whole, rest := b.divide(x, c); rest.Max < c {
				g, high, low = c, whole, rest
			}
		}
	}
	return g, high, low
}

func (b *Builder) without(x *Expr, t Term) *Expr {
	return b.MulAdd(&Expr{Terms: []Term{t}}, -1, x)
}

// rejoin undoes splitting a number into digits: x/m·m + x%m becomes x again.
func (b *Builder) rejoin(x *Expr) *Expr {
	for _, t := range x.Terms {
		a := t.Atom
		if a.Kind != Remainder || len(x.Terms) == 1 {
			continue
		}
		quotient, others := b.Div(a.Of, a.By), b.without(x, t)
		if rest := b.MulAdd(quotient, -t.Scale*a.By, others); len(rest.Terms) == len(others.Terms)-len(quotient.Terms) {
			return b.rejoin(b.MulAdd(a.Of, t.Scale, rest))
		}
		for _, u := range others.Terms {
			if u.Atom.Kind != Remainder || u.Scale != t.Scale*a.By {
				continue
			}
			if digit := b.Mod(quotient, u.Atom.By); digit.Offset == 0 && len(digit.Terms) == 1 && digit.Terms[0] == (Term{u.Atom, 1}) {
				if joined := b.MulAdd(b.Mod(a.Of, a.By*u.Atom.By), t.Scale, b.without(others, u)); len(joined.Terms) < len(x.Terms) {
					return b.rejoin(joined)
				}
			}
		}
	}
	return x
}

// GCD returns the greatest common divisor of a and b, which is never negative.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}
