package tensor

import "github.com/weft/weft/graph"

// Softmax returns eᵗ / Σ eᵗ along axis. An element of -Inf gets 0; if all are, they get NaN.
func (t *Tensor) Softmax(axis int) *Tensor { return t.normalize("Softmax", axis, softmax, softmaxGrad) }

// LogSoftmax returns the logarithm of Softmax, accurately even where that is 0.
func (t *Tensor) LogSoftmax(axis int) *Tensor {
	return t.normalize("LogSoftmax", axis, logSoftmax, logSoftmaxGrad)
}

// CumSum returns the running sum along axis, in the types that Sum uses.
func (t *Tensor) CumSum(axis int) *Tensor { return t.scan("CumSum", axis, graph.Add) }

// CumProd returns the running product along axis, in the types that Sum uses.
func (t *Tensor) CumProd(axis int) *Tensor { return t.scan("CumProd", axis, graph.Mul) }

// Diff returns each element along axis less the one before it. Bools give whether they differ.
func (t *Tensor) Diff(axis int) *Tensor {
	return t.along("Diff", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		count, difference := max(x.Shape[axis]-1, 0), sub
		if x.DType == Bool {
			difference = xor
		}
		return difference(sliceOf(x, axis, 1, count), sliceOf(x, axis, 0, count)), nil
	})
}

// along is build for an op on one axis of t, and perhaps on other tensors.
func (t *Tensor) along(op string, axis int, construct func(x *graph.Node, axis int) (*graph.Node, error), others ...*Tensor) *Tensor {
	return build(op, func() (*graph.Node, error) {
		resolved, err := t.axis(axis)
		if err != nil {
			return nil, err
		}
		return construct(t.node, resolved)
	}, append([]*Tensor{t}, others...)...)
}

func (t *Tensor) scan(op string, axis int, combine graph.Op) *Tensor {
	return t.along(op, axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		return accumulated(x).Scan(combine, axis), nil
	})
}

// normalize applies f to t less its largest element along axis. The gradient needs only the result.
func (t *Tensor) normalize(op string, axis int, f func(shifted *graph.Node, axis int) *graph.Node, grad func(g, y *graph.Node, axis int) *graph.Node) *Tensor {
	return t.along(op, axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		if x = x.Cast(floatType(x.DType)); x.Size() == 0 {
			return x, nil
		}
		y := f(lessPeak(widen(x), axis), axis).Cast(x.DType)
		return withGrad(y, func(g, y *graph.Node, _ []*graph.Node) []*graph.Node {
			return []*graph.Node{grad(widen(g), widen(y), axis).Cast(y.DType)}
		}, x), nil
	})
}

func lessPeak(x *graph.Node, axis int) *graph.Node {
	return sub(x, x.Reduce(graph.ReduceMax, axis).Broadcast(x.Shape))
}

func softmax(shifted *graph.Node, axis int) *graph.Node {
	e := exp(shifted)
	return mul(e, reciprocal(e.Reduce(graph.ReduceSum, axis)).Broadcast(e.Shape))
}

func softmaxGrad(g, y *graph.Node, axis int) *graph.Node {
	return mul(y, sub(g, mul(g, y).Reduce(graph.ReduceSum, axis).Broadcast(y.Shape)))
}

func logSoftmax(shifted *graph.Node, axis int) *graph.Node {
	return sub(shifted, log(exp(shifted).Reduce(graph.ReduceSum, axis)).Broadcast(shifted.Shape))
}

func logSoftmaxGrad(g, y *graph.Node, axis int) *graph.Node {
	return sub(g, mul(exp(y), g.Reduce(graph.ReduceSum, axis).Broadcast(y.Shape)))
}
