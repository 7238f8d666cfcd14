package kernels

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

// builder adds values to a nest, each distinct one once.
type builder struct {
	*Nest
	known map[valueKey]*Value
}

type valueKey struct {
	kind   Kind
	op     graph.Op
	dtype  graph.DType
	in     [3]*Value
	bits   graph.Bits
	slot   int
	offset *index.Expr
	bounds string
}

func newBuilder(space plan.Space) *builder {
	return &builder{&Nest{Rows: space.Rows, Cols: space.Cols, Index: index.NewBuilder()}, map[valueKey]*Value{}}
}

func (b *builder) add(v Value) *Value {
	var exprs index.Position
	for _, bound := range v.Bounds {
		exprs = append(exprs, bound.Expr, b.Index.Const(bound.Size))
	}
	key := valueKey{v.Kind, v.Op, v.DType, [3]*Value{}, v.Bits, v.Slot, v.Offset, exprs.Key()}
	copy(key.in[:], v.In)
	if first, ok := b.known[key]; ok {
		return first
	}
	if v.Offset != nil {
		exprs = append(exprs, v.Offset)
	}
	for _, e := range exprs {
		e.Vars(func(name int) {
			if symbol := b.Symbol(name); symbol == nil {
				v.PerRow, v.PerCol = v.PerRow || name != plan.Col, v.PerCol || name == plan.Col
			} else if !slices.Contains(v.In, symbol) {
				v.In = append(v.In, symbol)
			}
		})
	}
	for _, operand := range v.In {
		v.PerRow, v.PerCol, v.Phase = v.PerRow || operand.PerRow, v.PerCol || operand.PerCol, max(v.Phase, operand.Phase)
	}
	switch v.Kind {
	case Reduce:
		v.PerRow, v.PerCol, v.Phase = true, false, v.Phase+1
	case Scan:
		v.PerRow, v.PerCol = true, true
	}
	v.ID, b.known[key], b.Values = len(b.Values), &v, append(b.Values, &v)
	return &v
}

func (b *builder) constant(d graph.DType, bits graph.Bits) *Value {
	return b.add(Value{Kind: Const, DType: d, Bits: bits})
}

func (b *builder) compute(op graph.Op, d graph.DType, in ...*Value) *Value {
	return b.add(Value{Kind: Compute, Op: op, DType: d, In: in})
}

func (b *builder) position(e *index.Expr) *Value {
	return b.add(Value{Kind: Position, DType: graph.Int64, Offset: e})
}

func (b *builder) scalar(d graph.DType, number int) *Value {
	return b.add(Value{Kind: Scalar, DType: d, Slot: slotOf(&b.Scalars, number)})
}

func (b *builder) buffer(array plan.Stored) int {
	return slotOf(&b.Buffers, Buffer{array.Place, array.Node.DType, array.Node.Size()})
}

func slotOf[T comparable](list *[]T, item T) int {
	if i := slices.Index(*list, item); i >= 0 {
		return i
	}
	*list = append(*list, item)
	return len(*list) - 1
}

func (b *builder) widen(v *Value) *Value { return b.cast(v, graph.Widened(v.DType)) }

func (b *builder) cast(v *Value, d graph.DType) *Value {
	switch {
	case v.DType == d:
		return v
	case v.Kind == Const:
		return b.constant(d, graph.Convert(v.Bits, v.DType, d))
	case (v.DType.IsHalf() || d.IsHalf()) && v.DType != graph.Float32 && d != graph.Float32:
		v = b.cast(v, graph.Float32)
	}
	return b.compute(graph.Cast, d, v)
}

// index clamps v to [0, size) and returns it as a symbol.
func (b *builder) index(v *Value, size int) *index.Expr {
	v = b.compute(graph.Min, graph.Int64, v, b.constant(graph.Int64, graph.Bits(size-1)))
	v = b.compute(graph.Max, graph.Int64, v, b.constant(graph.Int64, 0))
	return b.Index.Var(plan.FirstSymbol+v.ID, size)
}

// choose returns inside where all bounds hold, and otherwise outside.
func (b *builder) choose(bounds []Bound, inside func() *Value, outside *Value) *Value {
	bounds, possible := Undecided(bounds)
	if !possible {
		return outside
	}
	v := inside()
	unguarded := func(bound Bound) bool { return !slices.Contains(v.Bounds, bound) }
	if len(bounds) == 0 || v.Kind == Load && outside.Kind == Const && outside.Bits == 0 && !slices.ContainsFunc(bounds, unguarded) {
		return v
	}
	return b.compute(graph.Where, v.DType, b.add(Value{Kind: Inside, DType: graph.Bool, Bounds: bounds}), v, outside)
}

// Undecided drops the bounds that always hold, and reports whether the rest can.
func Undecided(bounds []Bound) (rest []Bound, possible bool) {
	for _, bound := range bounds {
		if bound.Expr.Outside(bound.Size) {
			return nil, false
		}
		if !bound.Expr.Within(bound.Size) && !slices.Contains(rest, bound) {
			rest = append(rest, bound)
		}
	}
	return rest, true
}
