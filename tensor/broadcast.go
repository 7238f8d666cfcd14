package tensor

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// BroadcastTo repeats t along new leading axes and along its axes of length 1.
func (t *Tensor) BroadcastTo(shape ...int) *Tensor {
	return build("BroadcastTo", func() (*graph.Node, error) {
		full := graph.Shape(slices.Clone(shape))
		if err := full.Validate(); err != nil {
			return nil, err
		}
		return fitTo(t.node, full)
	}, t)
}

// Broadcast returns each of ts in the shape that they broadcast to.
func Broadcast(ts ...*Tensor) []*Tensor {
	return buildEach("Broadcast", len(ts), func() ([]*graph.Node, error) {
		shape, err := jointShape(nil, ts...)
		if err != nil {
			return nil, err
		}
		nodes := make([]*graph.Node, len(ts))
		for i, t := range ts {
			nodes[i] = broadcastTo(t.node, shape)
		}
		return nodes, nil
	}, ts...)
}

// BroadcastShapes returns the shape that tensors of these shapes broadcast to.
func BroadcastShapes(shapes ...[]int) ([]int, error) {
	joint := graph.Shape{}
	for _, shape := range shapes {
		err := graph.Shape(shape).Validate()
		if err == nil {
			joint, err = broadcastShapes(joint, shape)
		}
		if err != nil {
			return nil, newError("BroadcastShapes", err)
		}
	}
	return slices.Clone(joint), nil
}

// buildEach is build for an op with several results. If it fails, count of them carry the error.
func buildEach(op string, count int, construct func() ([]*graph.Node, error), operands ...*Tensor) []*Tensor {
	var nodes []*graph.Node
	joint := build(op, func() (_ *graph.Node, err error) {
		nodes, err = construct()
		return nil, err
	}, operands...)
	if joint.err != nil {
		return slices.Repeat([]*Tensor{joint}, count)
	}
	results := make([]*Tensor, len(nodes))
	for i, n := range nodes {
		results[i] = joint.wrap(n)
	}
	return results
}

func jointShape(shape graph.Shape, ts ...*Tensor) (_ graph.Shape, err error) {
	for i := 0; i < len(ts) && err == nil; i++ {
		shape, err = broadcastShapes(shape, ts[i].node.Shape)
	}
	return shape, err
}

func broadcastShapes(a, b graph.Shape) (graph.Shape, error) {
	switch {
	case stretches(b, a):
		return a, nil
	case stretches(a, b):
		return b, nil
	}
	joint := slices.Clone(withRank(a, max(len(a), len(b))))
	for i, length := range withRank(b, len(joint)) {
		if joint[i] == 1 {
			joint[i] = length
		} else if length != 1 && length != joint[i] {
			return nil, fmt.Errorf("shapes %v and %v do not broadcast", a, b)
		}
	}
	return joint, joint.Validate()
}

// stretches reports whether from broadcasts to exactly to.
func stretches(from, to graph.Shape) bool {
	return len(from) <= len(to) && slices.EqualFunc(from, to[len(to)-len(from):], func(a, b int) bool { return a == 1 || a == b })
}

var unitAxes = slices.Repeat(graph.Shape{1}, graph.MaxRank)

// withRank puts axes of length 1 before a shape that has fewer than rank.
func withRank(shape graph.Shape, rank int) graph.Shape {
	if len(shape) >= rank {
		return shape
	}
	missing := rank - len(shape)
	return append(unitAxes[:missing:missing], shape...)
}

func broadcastTo(x *graph.Node, shape graph.Shape) *graph.Node {
	return x.Reshape(withRank(x.Shape, len(shape))).Broadcast(shape)
}

// fitTo is broadcastTo for an x that may not suit shape.
func fitTo(x *graph.Node, shape graph.Shape) (*graph.Node, error) {
	if !stretches(x.Shape, shape) {
		return nil, fmt.Errorf("shape %v does not broadcast to %v", x.Shape, shape)
	}
	return broadcastTo(x, shape), nil
}
