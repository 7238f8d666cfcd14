package graph

import (
	"fmt"
	"slices"
)

// Kernel is the Aux of a Custom node: a user's CUDA C. Its parameters are a
// pointer to each operand and then one to the result.
type Kernel struct {
	Name, Source string
	Grid, Block  [3]int
	SharedBytes  int
}

func init() {
	define(Reduction, map[Op]definition{
		ReduceSum: {name: "sum", cost: 1, rule: reduceRule(numbers),
			grad: func(g, _ *Node, in []*Node, _ int) *Node { return g.Broadcast(in[0].Shape) }},
		ReduceProd: {name: "prod", cost: 1, rule: reduceRule(numbers), grad: prodGrad},
		ReduceMax:  {name: "amax", cost: 1, rule: reduceRule(anything), grad: extremeGrad},
		ReduceMin:  {name: "amin", cost: 1, rule: reduceRule(anything), grad: extremeGrad},
	})
	define(Opaque, map[Op]definition{
		Scatter: {name: "scatter", rule: scatterRule, grad: scatterGrad},
		Segment: {name: "segment", rule: func(n *Node) error {
			x, axis := n.In[0], n.Attr[0]
			n.DType, n.Shape = x.DType, x.Shape.With(axis, n.In[1].Shape[axis])
			return indicesRule(n)
		}},
		ColumnSums: {name: "column_sums", rule: func(n *Node) error {
			x := n.In[0]
			n.DType, n.Shape = x.DType, x.Shape.With(0, x.Shape[0]/n.Attr[0])
			return nil
		}},
		Scan:   {name: "scan", rule: same(1, numbers), grad: scanGrad},
		Sort:   {name: "sort", rule: sortRule},
		Tally:  {name: "tally", rule: validType},
		MatMul: {name: "matmul", rule: matMulRule, grad: matMulGrad},
		Custom: {name: "custom", rule: validType},
	})
}

// Combiner returns the pointwise op that a reduction, Scatter, Segment or Scan repeats.
func (n *Node) Combiner() Op {
	if n.Op.Class() == Reduction {
		return [...]Op{Add, Mul, Max, Min}[n.Op-ReduceSum]
	}
	return Op(n.Attr[1])
}

// ReductionOf returns the reduction that repeats Add, Mul, Max or Min.
func ReductionOf(combiner Op) Op {
	return ReduceSum + Op(slices.Index([]Op{Add, Mul, Max, Min}, combiner))
}

// ReducedLast returns the order of the operand's axes that puts a reduction's at the end.
func (n *Node) ReducedLast() []int {
	var order []int
	for axis := range n.Shape {
		if !slices.Contains(n.Attr, axis) {
			order = append(order, axis)
		}
	}
	return append(order, n.Attr...)
}

func reduceRule(types typeSet) func(*Node) error {
	return func(n *Node) error {
		if err := same(1, types)(n); err != nil {
			return err
		}
		n.Shape = slices.Clone(n.Shape)
		for i, axis := range n.Attr {
			if axis < 0 || axis >= len(n.Shape) || i > 0 && axis <= n.Attr[i-1] {
				return fmt.Errorf("%v are not distinct axes of %v", n.Attr, n.In[0].Shape)
			}
			if n.Shape[axis] == 0 && (n.Op == ReduceMax || n.Op == ReduceMin) {
				return fmt.Errorf("axis %d is empty, so it has no extreme", axis)
			}
			n.Shape[axis] = 1
		}
		return nil
	}
}

// extremeGrad shares the gradient evenly among ties.
func extremeGrad(g, y *Node, in []*Node, _ int) *Node {
	x := in[0]
	chosen := Map(Equal, x, y.Broadcast(x.Shape))
	ties := chosen.Cast(Widened(x.DType)).Reduce(ReduceSum, y.Attr...)
	share := div(g.Cast(ties.DType), ties).Cast(x.DType).Broadcast(x.Shape)
	return mul(chosen.Cast(x.DType), share)
}

// prodGrad multiplies the elements before each one by those after it, which stays right with zeros.
func prodGrad(g, y *Node, in []*Node, _ int) *Node {
	x := in[0]
	if x.Size() == 0 {
		return nil
	}
	order := y.ReducedLast()
	moved := x.Permute(order)
	rows := moved.Reshape(Shape{y.Size(), x.Size() / y.Size()})
	others := mul(productBefore(rows, 1), productBefore(rows.Flip(1), 1).Flip(1))
	return mul(g.Broadcast(x.Shape), others.Reshape(moved.Shape).Permute(inverse(order)))
}

func productBefore(x *Node, axis int) *Node {
	return x.Scan(Mul, axis).Delay(axis, 1, Mul.Identity(x.DType))
}

func scanGrad(g, y *Node, in []*Node, _ int) *Node {
	x, axis := in[0], y.Attr[0]
	if x.Size() == 0 {
		return nil
	}
	if y.Combiner() == Add {
		return g.Flip(axis).Scan(Add, axis).Flip(axis)
	}
	// Solve s[i] = g[i] + x[i+1]·s[i+1] by doubling, so that nothing is divided by a zero of x.
	sums, factors := g.Flip(axis), x.Flip(axis).Delay(axis, 1, 0)
	for reach := 1; reach < x.Shape[axis]; reach *= 2 {
		inside := Map(LessEqual, Fill(Int64, x.Shape, Bits(reach)), Positions(x.Shape, axis))
		sums = Map(Where, inside, add(sums, mul(factors, sums.Delay(axis, reach, 0))), sums)
		factors = mul(factors, factors.Delay(axis, reach, 0))
	}
	return mul(productBefore(x, axis), sums.Flip(axis))
}

func scatterRule(n *Node) error {
	x, axis := n.In[0], n.Attr[0]
	n.DType = x.DType
	if err := indicesRule(n); err != nil {
		return err
	}
	if !slices.Equal(n.Shape.With(axis, n.In[1].Shape[axis]), x.Shape) {
		return fmt.Errorf("updates %v do not suit indices %v on axis %d of %v", x.Shape, n.In[1].Shape, axis, n.Shape)
	}
	if n.Shape[axis] == 0 && x.Size() > 0 {
		return fmt.Errorf("cannot send elements to the empty axis %d", axis)
	}
	if n.Combiner() == Add && x.DType == Bool || n.Combiner() == Max && x.DType.IsFloat() {
		return fmt.Errorf("cannot combine %v elements with %v", x.DType, n.Combiner())
	}
	return nil
}

func scatterGrad(g, y *Node, in []*Node, _ int) *Node { return g.Gather(y.Attr[0], in[1]) }

// sortRule also admits a plan's radix passes, which take an earlier pass's uint64s and a Tally or its Scan.
func sortRule(n *Node) error {
	keys := n.In[0]
	if keys.DType != Uint32 && len(n.In) == 1 {
		return fmt.Errorf("needs uint32 keys, not %v", keys.DType)
	}
	n.DType, n.Shape = Uint64, keys.Shape
	return nil
}

func matMulRule(n *Node) error {
	a, b := n.In[0], n.In[1]
	rank := len(a.Shape)
	if a.DType != b.DType || a.DType == Bool {
		return fmt.Errorf("cannot multiply %v by %v", a.DType, b.DType)
	}
	if rank < 2 || len(b.Shape) != rank || !slices.Equal(a.Shape[:rank-2], b.Shape[:rank-2]) {
		return fmt.Errorf("the batch axes of %v and %v differ", a.Shape, b.Shape)
	}
	if a.Shape[rank-1] != b.Shape[rank-2] {
		return fmt.Errorf("the left has %d columns but the right has %d rows", a.Shape[rank-1], b.Shape[rank-2])
	}
	n.DType, n.Shape = a.DType, a.Shape.With(rank-1, b.Shape[rank-1])
	return nil
}

func matMulGrad(g, y *Node, in []*Node, i int) *Node {
	rank := len(g.Shape)
	other, spec := in[1-i].SwapAxes(rank-2, rank-1), Spec{Op: MatMul, Attr: y.Attr}
	if i == 0 {
		return Make(spec, g, other)
	}
	return Make(spec, other, g)
}
