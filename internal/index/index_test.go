package index

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSimplifiedExpressionsKeepTheirValue(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	divisors := []int{1, 2, 3, 4, 6, 8, 12, 24}
	for range 3000 {
		b := NewBuilder()
		var exprs []*Expr
		var values, want []int
		for name := range 3 {
			size := 1 + rng.IntN(50)
			values = append(values, rng.IntN(size))
			exprs, want = append(exprs, b.Var(name, size)), append(want, values[name])
		}
		for range 25 {
			i, j, d := rng.IntN(len(exprs)), rng.IntN(len(exprs)), divisors[rng.IntN(len(divisors))]
			remainder := (want[i]%d + d) % d
			var e *Expr
			var v int
			switch rng.IntN(6) {
			case 0:
				e, v = b.rejoin(b.MulAdd(exprs[i], d, exprs[j])), want[i]*d+want[j]
			case 1:
				e, v = b.Shift(b.Mul(exprs[i], -1), d), d-want[i]
			case 2:
				e, v = b.Div(exprs[i], d), (want[i]-remainder)/d
			case 3:
				e, v = b.Mod(exprs[i], d), remainder
			case 4:
				shape := []int{5, d, divisors[j%len(divisors)]}
				e, v = b.Flatten(b.Unflatten(exprs[i], shape), shape), want[i]
			default:
				e, v = NewBuilder().Substitution(func(*Atom) *Expr { return nil }).Apply(exprs[i]), want[i]
				e = b.Substitution(func(*Atom) *Expr { return nil }).Apply(e)
			}
			require.Equal(t, v, e.Eval(func(name int) int { return values[name] }), "%v", e)
			require.True(t, e.Min <= v && v <= e.Max, "%v", e)
			exprs, want = append(exprs, e), append(want, v)
		}
	}
}

func TestDigitsRejoin(t *testing.T) {
	b := NewBuilder()
	for _, shape := range [][]int{{7, 3}, {2, 3, 4, 5}, {1, 6, 1, 4}, {4, 4, 4}} {
		size := 1
		for _, d := range shape {
			size *= d
		}
		flat := b.Var(0, size)
		require.Same(t, flat, b.Flatten(b.Unflatten(flat, shape), shape))
	}
}

func TestVectorLanesAreConsecutive(t *testing.T) {
	b := NewBuilder()
	first := b.Mul(b.Var(0, 1000), 4)
	for lane := range 4 {
		require.Same(t, b.Shift(b.Mod(first, 40), lane), b.Mod(b.Shift(first, lane), 40))
		require.Same(t, b.Div(first, 40), b.Div(b.Shift(first, lane), 40))
	}
}
