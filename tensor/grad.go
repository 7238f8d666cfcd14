package tensor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// Grad returns the gradient of y, which has one element, for each of xs. The
// gradients are lazy tensors like any other, so Grad can be applied to them.
// It is zero for a tensor that y does not depend on, but an error for a view,
// such as a Slice, that was taken of one of y's sources after y was made.
//
// Outside a step, a computed tensor forgets how it was made, and a gradient that
// would pass through one is an error. Inside a step, nothing is forgotten until it ends.
func Grad(y *Tensor, xs ...*Tensor) []*Tensor {
	seed := build("Grad", func() (*graph.Node, error) {
		if y.Size() != 1 {
			return nil, errors.New("it needs a single value to differentiate; reduce it with Sum or Mean, or use VJP")
		}
		return y.node.Like(1), nil
	}, y)
	return pullBack("Grad", []*Tensor{y}, []*Tensor{seed}, xs)
}

// VJP returns the product of cotangent, which has y's shape, with the Jacobian of y for each of xs.
func VJP(y, cotangent *Tensor, xs ...*Tensor) []*Tensor {
	return pullBack("VJP", []*Tensor{y}, []*Tensor{cotangent}, xs)
}

// JVP returns the derivative of y as each of xs moves along its tangent.
func JVP(y *Tensor, xs, tangents []*Tensor) *Tensor {
	if len(xs) != len(tangents) || len(xs) == 0 {
		return Fail("JVP", fmt.Errorf("it needs a tangent for each input, not %d for %d", len(tangents), len(xs)), y)
	}
	// A VJP is linear in its cotangent, so differentiating it for that transposes it.
	cotangent := build("JVP", func() (*graph.Node, error) { return y.node.Like(0), nil }, y)
	return pullBack("JVP", pullBack("JVP", []*Tensor{y}, []*Tensor{cotangent}, xs), tangents, []*Tensor{cotangent})[0]
}

func pullBack(op string, ys, seeds, xs []*Tensor) []*Tensor {
	results := make([]*Tensor, len(xs))
	from, err := inherit(op, slices.Concat(ys, seeds, xs)...)
	var grads []*graph.Node
	if err == nil {
		if grads, err = gradNodes(ys, seeds, xs); err != nil {
			err = newError(op, err, ys...)
		}
	}
	if from.tx != nil {
		from.tx.differentiated.Store(true)
	}
	for i, x := range xs {
		if err != nil {
			results[i] = &Tensor{err: err}
		} else {
			results[i] = from.wrap(grads[i].Cast(x.DType()))
		}
	}
	return results
}

func gradNodes(ys, seeds, xs []*Tensor) ([]*graph.Node, error) {
	var yNodes, seedNodes []*graph.Node
	xNodes := make([]*graph.Node, 0, len(xs))
	for _, t := range slices.Concat(ys, xs) {
		if !t.DType().IsFloat() {
			return nil, fmt.Errorf("only floating-point tensors have gradients, not %v%v", t.DType(), t.shape())
		}
	}
	for i, y := range ys {
		if !slices.Equal(seeds[i].shape(), y.shape()) {
			return nil, fmt.Errorf("the vector has shape %v, not %v", seeds[i].shape(), y.shape())
		}
		yNodes, seedNodes = append(yNodes, y.node), append(seedNodes, seeds[i].precise().Cast(y.DType()))
	}
	for i, x := range xs {
		if len(ys) == 1 && graph.IsAfterthought(x.node, ys[0].node) {
			return nil, fmt.Errorf("input %d was sliced or reshaped after the result was made, so no gradient passes through it; "+
				"take the gradient for the whole tensor and slice that, or build the result from the parts", i)
		}
		xNodes = append(xNodes, x.precise())
	}
	tell(func(w *witness) {
		for _, x := range xNodes {
			w.oldestSource = min(w.oldestSource, x.ID)
		}
	})
	return graph.Grad(yNodes, seedNodes, xNodes)
}

// Detach returns t's value as a constant: no gradient passes through it.
func (t *Tensor) Detach() *Tensor {
	return pointwise("Detach", func() (*graph.Node, error) {
		if t.weak != nil && !t.DType().IsFloat() {
			return t.weak, nil // it has no gradient, and so its range can still be checked
		}
		return graph.Map(graph.Detach, t.precise()), nil
	}, t)
}

// WithGrad returns t's value with a gradient of the caller's own, which replaces
// whatever t had. Given the gradient g of the result y, grad returns one for each
// of inputs, with that input's shape, or nil for zero. If grad is built from
// differentiable ops on its arguments, higher derivatives work too.
func (t *Tensor) WithGrad(grad func(g, y *Tensor, inputs []*Tensor) []*Tensor, inputs ...*Tensor) *Tensor {
	var result *Tensor
	result = build("WithGrad", func() (*graph.Node, error) {
		if grad == nil {
			return nil, errors.New("the gradient function is nil")
		}
		in := []*graph.Node{t.node}
		for _, x := range inputs {
			in = append(in, x.precise())
		}
		return shield(graph.Make(graph.Spec{Op: graph.Hook, Aux: graph.GradFunc(func(g, y *graph.Node, in []*graph.Node) ([]*graph.Node, error) {
			operands := make([]*Tensor, len(in))
			for i, n := range in {
				operands[i] = result.wrap(n)
			}
			return userGradients(grad(result.wrap(g), result.wrap(y), operands), in)
		})}, in...)), nil
	}, append([]*Tensor{t}, inputs...)...)
	return result
}

// shield puts a node that does nothing in front of a Hook. An evaluated node forgets
// its operands but not its function, which may hold all that they were made from.
func shield(hook *graph.Node) *graph.Node {
	return graph.Make(graph.Spec{Op: graph.Reshape, Shape: hook.Shape}, hook)
}

func userGradients(grads []*Tensor, inputs []*graph.Node) ([]*graph.Node, error) {
	if len(grads) != len(inputs) {
		return nil, fmt.Errorf("the function given to WithGrad returned %d gradients for %d inputs", len(grads), len(inputs))
	}
	nodes := make([]*graph.Node, len(grads))
	for i, g := range grads {
		if g == nil {
			continue
		}
		if err := g.Err(); err != nil {
			return nil, err
		}
		if !slices.Equal(g.shape(), inputs[i].Shape) {
			return nil, fmt.Errorf("the function given to WithGrad returned shape %v for input %d, of shape %v", g.shape(), i, inputs[i].Shape)
		}
		nodes[i] = g.node.Cast(inputs[i].DType)
	}
	return nodes, nil
}

// Recompute returns f(), but its gradient computes the values inside f a second
// time instead of keeping them, which trades time for memory. Random draws are
// repeated exactly, and f is called only once.
func Recompute(f func() *Tensor) *Tensor {
	if f == nil {
		return fail("Recompute", errors.New("the function is nil"))
	}
	start := graph.NextID()
	y := f()
	return build("Recompute", func() (*graph.Node, error) { return shield(graph.Recomputed(y.node, start)), nil }, y)
}
