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
	r := recordings.Get().(*Recording)
	defer r.Release()
	w := &r.walk
	w.from(ys, asMade, func(n *Node) bool { return n.ID <= oldest })
	if err := w.checkHistory(&lostPaths{xs, wanted, map[*History][]bool{}}, oldest); err != nil {
		return nil, err
	}

	// needed marks the nodes that depend on one of xs.
	needed := make([]bool, len(w.steps))
	for _, x := range xs {
		if p, walked := w.find(x); walked {
			needed[p] = true
		}
	}
	passes := func(s step, i int) bool { return needed[s.in[i]] && w.passes(s, i) }
	for p, s := range w.steps {
		for i := range s.in {
			needed[p] = needed[p] || passes(s, i)
		}
	}

	grads, pieces := make([]*Node, len(w.steps)), map[int32][]piece{}
	// The nodes from ID start on are the gradient of what was made at origin.
	var origin *Origin
	var start uint64
	accumulate := func(p int32, g *Node) {
		if grads[p] == nil {
			grads[p] = g
		} else if g != nil {
			grads[p] = add(grads[p], g)
		}
		origin.attribute(grads[p], start)
	}
	for i, p := range w.roots {
		accumulate(p, seeds[i])
	}
	var in []*Node
	for p, s := range slices.Backward(w.steps) {
		origin, start = s.node.Origin().gradient(), NextID()
		if parts := pieces[int32(p)]; parts != nil {
			for _, term := range joinPieces(parts, s.node) {
				accumulate(int32(p), term)
			}
		}
		n, g := s.node, grads[p]
		in = w.operands(in[:0], s)
		var hooked []*Node
		for i, operand := range s.in {
			if g == nil || !passes(s, i) {
				continue
			}
			switch part, isPiece := pieceOf(g, n, in[i]); {
			case isPiece:
				pieces[operand] = append(pieces[operand], part)
			case n.Op == Custom:
				return nil, fmt.Errorf("the kernel %q has no gradient", n.Aux.(*Kernel).Name)
			case n.Op == Hook:
				if hooked == nil {
					var err error
					if hooked, err = hookGrads(g, n, in, xs); err != nil {
						return nil, err
					}
					if _, recomputed := n.Aux.(recomputation); recomputed {
						start = NextID() // its nodes have their own lines
					}
				}
				accumulate(operand, hooked[i])
			default:
				accumulate(operand, definitions[n.Op].grad(g, n, in, i))
			}
		}
	}

	results := make([]*Node, len(xs))
	for i, x := range xs {
		if p, walked := w.find(x); walked && grads[p] != nil {
			results[i] = grads[p]
		} else {
			results[i] = x.Like(0)
		}
	}
	return results, nil
}

// checkHistory fails if a gradient from the roots would reach a node that has lost a path to xs.
func (w *walk) checkHistory(lost *lostPaths, oldest uint64) error {
	reached := w.sources(w.roots)
	for p, s := range slices.Backward(w.steps) {
		if reached[p] && s.node.ID > oldest && len(s.in) == 0 && s.node.DType.IsFloat() {
			if err := lost.check(s.history); err != nil {
				return err
			}
		}
	}
	return nil
}
