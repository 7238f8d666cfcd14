package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weft/weft/graph"
)

// Einsum multiplies tensors and sums over axes as an equation such as
// "bij,bjk->bik" says. A letter repeated in one operand takes a diagonal, "..."
// stands for any axes, and lengths of 1 broadcast. Without "->", the result has
// the "..." axes and then the letters that appear once, in ASCII order.
//
// It multiplies two operands at a time, always the pair with the smallest product.
func Einsum(equation string, ts ...*Tensor) *Tensor {
	return buildMany("Einsum", func() (*graph.Node, error) {
		inputs, output, err := parseEquation(equation, ts)
		if err != nil {
			return nil, fmt.Errorf("%.80q: %w", equation, err)
		}
		return einsum(ts, inputs, output)
	}, ts)
}

// TensorDot sums the products over aAxes of a and bAxes of b, which pair up. The
// result has a's other axes and then b's.
func TensorDot(a, b *Tensor, aAxes, bAxes []int) *Tensor { //nolint:revive // it is the name that NumPy and PyTorch use
	return build("TensorDot", func() (*graph.Node, error) {
		left, err := a.distinctAxes(aAxes)
		if err != nil {
			return nil, err
		}
		right, err := b.distinctAxes(bAxes)
		if err != nil {
			return nil, err
		}
		if !slices.EqualFunc(left, right, func(i, j int) bool { return a.Dim(i) == b.Dim(j) }) {
			return nil, fmt.Errorf("axes %v and %v do not have the same lengths", aAxes, bAxes)
		}
		labels := axesUpTo(a.Rank() + b.Rank())
		aLabels, bLabels := labels[:a.Rank()], labels[a.Rank():]
		for i, axis := range right {
			bLabels[axis] = left[i]
		}
		return einsum([]*Tensor{a, b}, [][]int{aLabels, bLabels}, append(without(aLabels, left...), without(bLabels, right...)...))
	}, a, b)
}

// VecDot returns the dot products of t and u along an axis of their broadcast shape.
func (t *Tensor) VecDot(axis int, u *Tensor) *Tensor {
	return build("VecDot", func() (*graph.Node, error) {
		d, err := numeric.workingType([]*Tensor{t, u})
		if err != nil {
			return nil, err
		}
		a, b, err := alignPair(d, t, u)
		if err != nil {
			return nil, err
		}
		rank := len(a.Shape)
		resolved, err := t.wrap(a).axis(axis)
		if err != nil {
			return nil, err
		}
		if length := t.Dim(resolved - rank); length != a.Shape[resolved] || length != u.Dim(resolved-rank) {
			return nil, fmt.Errorf("axis %d must have the same length in both", axis)
		}
		return dot(a, b, resolved).Reshape(without(a.Shape, resolved)), nil
	}, t, u)
}

func dot(a, b *graph.Node, axis int) *graph.Node {
	return mul(widen(a), widen(b)).Reduce(graph.ReduceSum, axis).Cast(a.DType)
}

// A label names an axis. It is a letter, or for an axis of "...", its position from the end, which is negative.

const (
	ellipsis          = "..."
	maxEinsumOperands = 64
)

// parseEquation returns the labels of each operand and of the result.
func parseEquation(equation string, ts []*Tensor) (inputs [][]int, output []int, err error) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	if count := strings.Count(left, ",") + 1; count != len(ts) {
		return nil, nil, fmt.Errorf("it names %d operands, but there are %d", count, len(ts))
	}
	if len(ts) > maxEinsumOperands {
		return nil, nil, fmt.Errorf("%d operands are more than the limit of %d", len(ts), maxEinsumOperands)
	}
	unnamed, uses := 0, map[int]int{}
	for i, term := range strings.Split(left, ",") {
		spare := max(ts[i].Rank()-len(term)+len(ellipsis), 0)
		labels, err := parseTerm(term, spare)
		if err != nil {
			return nil, nil, err
		}
		if len(labels) != ts[i].Rank() {
			return nil, nil, fmt.Errorf("it names %d axes of operand %d, which has %d", len(labels), i, ts[i].Rank())
		}
		for _, label := range labels {
			uses[label]++
			unnamed = max(unnamed, -label)
		}
		inputs = append(inputs, labels)
	}
	if !explicit {
		right = ellipsis
		for letter := 'A'; letter <= 'z'; letter++ {
			if uses[int(letter)] == 1 {
				right += string(letter)
			}
		}
	}
	output, err = parseTerm(right, unnamed)
	for i, label := range output {
		if uses[label] == 0 || slices.Index(output, label) < i {
			return nil, nil, fmt.Errorf("the result's %q is repeated, or in no operand", rune(label))
		}
	}
	return inputs, output, err
}

// parseTerm returns the labels of one operand, in which "..." stands for unnamed axes.
func parseTerm(term string, unnamed int) (labels []int, err error) {
	before, after, found := strings.Cut(term, ellipsis)
	for _, c := range before + after {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') {
			return nil, fmt.Errorf(`%q is neither a letter nor part of a single "..."`, c)
		}
		labels = append(labels, int(c))
	}
	for label := -1; found && label >= -unnamed; label-- {
		labels = slices.Insert(labels, len(before), label)
	}
	return labels, nil
}

// factor is an array with a label for each axis.
type factor struct {
	*graph.Node
	labels []int
}

// contraction is a product of factors on its way to a result.
type contraction struct {
	factors []factor
	lengths map[int]int
	uses    map[int]int // how many factors have each label, counting the result as one
	tf32    bool
}

func einsum(ts []*Tensor, inputs [][]int, output []int) (*graph.Node, error) {
	c := &contraction{lengths: map[int]int{}, uses: map[int]int{}, tf32: allowsTF32(ts...)}
	nodes, err := promoted(ts...)
	if err != nil {
		return nil, err
	}
	if _, err := numeric.resolve(nodes[0].DType); err != nil {
		return nil, err
	}
	for i, n := range nodes {
		if err := c.measure(factor{n, inputs[i]}); err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
	}
	if err := c.shapeOf(output).Validate(); err != nil {
		return nil, err
	}
	c.count(output, 1)
	for i, n := range nodes {
		c.factors = append(c.factors, c.simplified(factor{n, inputs[i]}))
		c.count(c.factors[i].labels, 1)
	}
	for i, f := range c.factors {
		c.factors[i] = c.summed(f)
	}
	for len(c.factors) > 1 {
		if err := c.multiply(c.cheapestPair()); err != nil {
			return nil, err
		}
	}
	return c.factors[0].ordered(output), nil
}

func (c *contraction) measure(f factor) error {
	for axis, label := range f.labels {
		length := f.Shape[axis]
		known, seen := c.lengths[label]
		switch {
		case length != f.Shape[slices.Index(f.labels, label)]:
			return errors.New("a diagonal needs axes of one length")
		case !seen || known == 1:
			c.lengths[label] = length
		case length != known && length != 1:
			return fmt.Errorf("axis %d has length %d, but must match one of length %d", axis, length, known)
		}
	}
	return nil
}

func (c *contraction) count(labels []int, change int) {
	for _, label := range labels {
		c.uses[label] += change
	}
}

func (c *contraction) shapeOf(labels ...[]int) graph.Shape {
	shape := slices.Concat(labels...)
	for i, label := range shape {
		shape[i] = c.lengths[label]
	}
	return shape
}

// simplified takes f's diagonals and drops the axes that would only be broadcast.
func (c *contraction) simplified(f factor) factor {
	for axis := len(f.labels) - 1; axis >= 0; axis-- {
		label := f.labels[axis]
		if first := slices.Index(f.labels, label); f.Shape[axis] != c.lengths[label] {
			f = factor{f.Reshape(without(f.Shape, axis)), without(f.labels, axis)}
		} else if first < axis {
			order := append(without(axesUpTo(len(f.labels)), first, axis), first, axis)
			f = factor{moveAxis(diagonal(permute(f.Node, order), 0), len(order)-2, first), without(f.labels, axis)}
		}
	}
	return f
}

// summed sums over the labels that only f has.
func (c *contraction) summed(f factor) factor {
	axes := slices.DeleteFunc(axesUpTo(len(f.labels)), func(axis int) bool { return c.uses[f.labels[axis]] > 1 })
	return factor{f.Reduce(graph.ReduceSum, axes...).Reshape(without(f.Shape, axes...)), without(f.labels, axes...)}
}

func (f factor) ordered(labels ...[]int) *graph.Node {
	order := slices.Concat(labels...)
	for i, label := range order {
		order[i] = slices.Index(f.labels, label)
	}
	return permute(f.Node, order)
}

// roles sorts the labels of two factors by their part in a batched matrix product.
func (c *contraction) roles(a, b factor) (batch, rows, inner, cols []int) {
	for _, label := range a.labels {
		switch {
		case !slices.Contains(b.labels, label):
			rows = append(rows, label)
		case c.uses[label] > 2:
			batch = append(batch, label)
		default:
			inner = append(inner, label)
		}
	}
	cols = slices.DeleteFunc(slices.Clone(b.labels), func(label int) bool { return slices.Contains(a.labels, label) })
	return batch, rows, inner, cols
}

func (c *contraction) cheapestPair() (first, second int) {
	first, second = 0, 1
	least := math.MaxInt
	for j, b := range c.factors {
		for i, a := range c.factors[:j] {
			batch, rows, _, cols := c.roles(a, b)
			if shape := c.shapeOf(batch, rows, cols); shape.Validate() == nil && shape.Size() < least {
				first, second, least = i, j, shape.Size()
			}
		}
	}
	return first, second
}

// multiply replaces factor i, and the later factor j, with their product.
func (c *contraction) multiply(i, j int) (err error) {
	a, b := c.factors[i], c.factors[j]
	batch, rows, inner, cols := c.roles(a, b)
	shape := c.shapeOf(batch, rows, cols)
	if err := shape.Validate(); err != nil {
		return err
	}
	count, m, k, n := c.shapeOf(batch).Size(), c.shapeOf(rows).Size(), c.shapeOf(inner).Size(), c.shapeOf(cols).Size()
	x, y := a.ordered(batch, rows, inner).Reshape(graph.Shape{count, m, k}), b.ordered(batch, inner, cols).Reshape(graph.Shape{count, k, n})
	var product *graph.Node
	switch outer := (graph.Shape{count, m, n}); {
	case k == 1:
		product = mul(x.Broadcast(outer), y.Broadcast(outer))
	case m == 1 && n == 1:
		product = dot(x.Reshape(y.Shape), y, 1)
	default:
		if product, err = matMul(x, y, c.tf32); err != nil {
			return err
		}
	}
	c.count(batch, -1)
	c.factors[i] = factor{product.Reshape(shape), slices.Concat(batch, rows, cols)}
	c.factors = slices.Delete(c.factors, j, j+1)
	return nil
}
