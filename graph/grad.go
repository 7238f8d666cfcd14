package graph

import (
	"fmt"
	"math"
	"slices"
)

// Grad builds, for each of xs, the sum over i of seeds[i] times the derivative
// of ys[i]. The result is more graph, so it can be differentiated again.
func Grad(ys, seeds, xs []*Node) ([]*Node, error) {
	oldest, wanted := uint64(math.MaxUint64), make(map[uint64]bool, len(xs))
	for _, x := range xs {
		oldest, wanted[x.ID] = min(oldest, x.ID), true
	}
	w := walkFrom(ys, func(s step) bool { return s.node.ID <= oldest })

	// needed marks the nodes that depend on one of xs.
	needed := make([]bool, len(w.steps))
	passes := func(s step, i int) bool { return needed[w.position[s.in[i]]] && s.node.dependsOn(s.in[i], i) }
	for p, s := range w.steps {
		needed[p] = wanted[s.node.ID]
		for i := range s.in {
			needed[p] = needed[p] || passes(s, i)
		}
	}
	if err := w.checkHistory(ys, &lostPaths{xs, wanted, map[*History][]bool{}}, oldest); err != nil {
		return nil, err
	}

	grads := make([]*Node, len(w.steps))
	accumulate := func(n, g *Node) {
		if sum := &grads[w.position[n]]; *sum == nil {
			*sum = g
		} else if g != nil {
			*sum = add(*sum, g)
		}
	}
	for i, y := range ys {
		accumulate(y, seeds[i])
	}
	for p, s := range slices.Backward(w.steps) {
		var hooked []*Node
		for i, operand := range s.in {
			if grads[p] == nil || !passes(s, i) {
				continue
			}
			switch n := s.node; n.Op {
			case Custom:
				return nil, fmt.Errorf("the kernel %q has no gradient", n.Aux.(*Kernel).Name)
			case Hook:
				if hooked == nil {
					var err error
					if hooked, err = hookGrads(grads[p], n, s.in, xs); err != nil {
						return nil, err
					}
				}
				accumulate(operand, hooked[i])
			default:
				accumulate(operand, definitions[n.Op].grad(grads[p], n, s.in, i))
			}
		}
	}

	results := make([]*Node, len(xs))
	for i, x := range xs {
		if p, ok := w.position[x]; ok && grads[p] != nil {
			results[i] = grads[p]
		} else {
			results[i] = x.Like(0)
		}
	}
	return results, nil
}

// checkHistory fails if a gradient from ys would reach a node that has lost a path to xs.
func (w *walk) checkHistory(ys []*Node, lost *lostPaths, oldest uint64) error {
	reached := make([]bool, len(w.steps))
	for _, y := range ys {
		reached[w.position[y]] = true
	}
	for p, s := range slices.Backward(w.steps) {
		if !reached[p] || s.node.ID <= oldest {
			continue
		}
		if s.in == nil && s.node.DType.IsFloat() {
			if err := lost.check(s.history); err != nil {
				return err
			}
		}
		for i, operand := range s.in {
			if s.node.dependsOn(operand, i) {
				reached[w.position[operand]] = true
			}
		}
	}
	return nil
}
