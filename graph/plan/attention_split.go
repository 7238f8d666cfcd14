package plan

import (
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// With few queries, as in decoding, attention is bound by reading the keys and values, and blocks share those
// out. A split Flash has their number as a second attribute. If that is above 1, its results have as many rows for each
// query: the weighted sums in float32, and as Statistics the peak score and the sum of the weights.

// The operands that a split Flash may have after those of an Attention: one new key and value for each
// head, which stand in for those at a position. It then need not wait for them to be written to a cache.
const (
	NewKey = graph.AttnGrad + iota
	NewValue
	NewPosition
)

// splitAttention replaces the attention that has few queries and no gradient.
func splitAttention(p *graph.Program, limits Limits) *graph.Program {
	if limits.KeySplits == nil || !slices.ContainsFunc(p.Nodes, isAttention) {
		return p
	}
	trained := map[graph.Attending]bool{}
	for _, n := range p.Nodes {
		if n.Op == graph.AttentionGrad {
			trained[graph.AttendingOf(n)] = true
		}
	}
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		if n.Op == graph.Attention && !trained[graph.AttendingOf(old)] {
			if splits := limits.KeySplits(AttentionOf(n)); splits > 0 {
				return splitOverKeys(n, splits)
			}
		}
		return n
	})
}

// Splits returns the number of parts that a Flash's keys are shared out in, or 0 if it is not split.
func Splits(flash *graph.Node) int {
	if flash == nil || flash.Op != graph.Flash || len(flash.Attr) < 2 {
		return 0
	}
	return flash.Attr[1]
}

func addsOneKey(x *graph.Node) bool {
	return isUpdate(x) && len(x.In) == 3 && x.Attr[0] == 2 && x.In[1].Shape[2] == 1
}

func splitOverKeys(n *graph.Node, splits int) *graph.Node {
	apply, p := graph.Map, graph.AttendingOf(n)
	if p.Has(graph.AttnOffset) {
		p.In[graph.AttnOffset] = p.ClampedOffset()
	}
	in := p.In[:]
	if k, v := in[graph.AttnKeys], in[graph.AttnValues]; addsOneKey(k) && addsOneKey(v) && k.In[2] == v.In[2] {
		in[graph.AttnKeys], in[graph.AttnValues] = k.In[0], v.In[0]
		in = append(in, k.In[1], v.In[1], graph.ClampedStart(k.In[2], k.Shape[2]-1))
	}
	flash := graph.Make(graph.Spec{Op: graph.Flash, DType: n.DType, Attr: []int{p.TF32, splits}}, in...)
	if splits == 1 {
		return denseHome(Attended, n.DType, n.Shape).part(flash)
	}
	rows, parts := n.Shape.With(2, n.Shape[2]*splits), graph.Shape{n.Shape[:3].Size(), splits, n.Shape[3]}
	sums := denseHome(Attended, graph.Float32, rows).part(flash).Reshape(parts)
	statistics := denseHome(Statistics, graph.Float32, rows.With(3, 2)).part(flash).Reshape(parts.With(2, 2))
	// Broadcasting the statistics first makes all of this one row program.
	peaks, weights := statistics.Slice(2, 0, 1, 1).Broadcast(parts), statistics.Slice(2, 1, 1, 1).Broadcast(parts)
	peak := peaks.Reduce(graph.ReduceMax, 1)
	peak = apply(graph.Where, apply(graph.Equal, peak, peak.Like(math.Inf(-1))), peak.Like(0), peak)
	factors := apply(graph.Exp, apply(graph.Sub, peaks, peak.Broadcast(parts)))
	total := apply(graph.Mul, factors, weights).Reduce(graph.ReduceSum, 1)
	total = apply(graph.Where, apply(graph.Equal, total, total.Like(0)), total.Like(1), total)
	return apply(graph.Div, apply(graph.Mul, factors, sums).Reduce(graph.ReduceSum, 1), total).Cast(n.DType).Reshape(n.Shape)
}

// beginSplit passes on a split Flash's needs. It costs nothing to work out positions, since that is done while it waits.
func (c *chooser) beginSplit(r *root) {
	r.kind, r.ops = Flash, float64(r.node.In[graph.AttnKeys].Size())
	for i, operand := range r.node.In {
		u := use{by: r, count: float64(operand.Size()), apart: true}
		if i == graph.AttnOffset || i == NewPosition {
			u.count = 0
		}
		c.need(operand, u, c.index.Unflatten(c.index.Var(Left, operand.Size()), operand.Shape))
	}
}
