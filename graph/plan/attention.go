package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weft/weft/graph"
)

// The operands that a backward Flash has after those of an AttentionGrad.
const (
	// FlashStatistics is the forward Flash's result of that name.
	FlashStatistics = graph.AttnGrad + 1 + iota
	// FlashDeltas, added up along its last axis, is the dot product of each row of the result with its gradient.
	FlashDeltas
)

// The results of a forward Flash. Those of a backward one are numbered as the operands that they are the gradients for.
const (
	Attended = iota
	// Statistics is [batch, heads, queries, 2], in float32: what the backward kernel needs to know of each row's softmax.
	Statistics
)

// fewQueries is the most for which a backward Flash adds up its own deltas, once for each tile of keys, to save a launch.
const fewQueries = 128

// Attention is the size and the options of a Flash.
type Attention struct {
	DType                          graph.DType
	Batch, Heads, KVHeads          int
	Queries, Keys, Size, ValueSize int
	Scale                          float64
	Causal, Masked, Biased, Drops  bool
	// Unfilled is whether there may be keys past the last query's, as in a cache. They must have no effect, whatever they hold.
	Unfilled bool
	// Trained is whether the program has its gradient, and so wants a backward Flash too.
	Trained bool
}

// AttentionOf returns the size of an Attention, AttentionGrad or Flash node. Only the planner sets Trained.
func AttentionOf(n *graph.Node) Attention {
	a := graph.AttendingOf(n)
	q, v, scale := a.In[graph.AttnQueries], a.In[graph.AttnValues], a.In[graph.AttnScale]
	return Attention{
		DType: q.DType, Batch: q.Shape[0], Heads: q.Shape[1], KVHeads: v.Shape[1],
		Queries: q.Shape[2], Keys: v.Shape[2], Size: q.Shape[3], ValueSize: v.Shape[3], Scale: scale.Bits.Float(scale.DType),
		Causal: a.Has(graph.AttnOffset), Masked: a.Has(graph.AttnMask), Biased: a.Has(graph.AttnBias), Drops: a.Has(graph.AttnKeep),
		Unfilled: mayBeUnfilled(a),
	}
}

func mayBeUnfilled(a graph.Attending) bool {
	offset, scores := a.In[graph.AttnOffset], a.Scores()
	return a.Has(graph.AttnOffset) && (offset.Op != graph.Const || int64(offset.Bits) < int64(scores[3]-scores[2]))
}

// pass is one run over the scores: the forward one, or a backward one for some gradient of the result.
type pass struct {
	graph.Attending
	grad *graph.Node
}

func passOf(n *graph.Node) pass {
	if n.Op == graph.AttentionGrad {
		return pass{graph.AttendingOf(n), n.In[graph.AttnGrad]}
	}
	return pass{Attending: graph.AttendingOf(n)}
}

// resultOf returns which result of its pass an Attention or AttentionGrad is.
func resultOf(n *graph.Node) int {
	if n.Op == graph.AttentionGrad {
		return n.Attr[1]
	}
	return Attended
}

func isAttention(n *graph.Node) bool { return n.Op == graph.Attention || n.Op == graph.AttentionGrad }

// attender replaces attention. Its maps are keyed by the old program's nodes.
type attender struct {
	Limits
	nodes   map[pass][]*graph.Node
	trained map[graph.Attending]bool
	homes   map[*graph.Node]*home
	flashes map[pass]*graph.Node
	plain   map[pass]map[int]*graph.Node
}

// placeAttention turns attention into Flash kernels where the device has them, and otherwise into other
// ops. It also returns the sizes of the arrays of scores that are too large to store.
func placeAttention(p *graph.Program, limits Limits) (placed *graph.Program, unstored map[int]bool) {
	if !slices.ContainsFunc(p.Nodes, isAttention) {
		return p, nil
	}
	t := attender{
		Limits: limits, nodes: map[pass][]*graph.Node{}, trained: map[graph.Attending]bool{},
		flashes: map[pass]*graph.Node{}, plain: map[pass]map[int]*graph.Node{},
	}
	unstored = map[int]bool{}
	for _, n := range p.Nodes {
		if isAttention(n) {
			own, size := passOf(n), AttentionOf(n)
			t.nodes[own], t.trained[own.Attending] = append(t.nodes[own], n), t.trained[own.Attending] || own.grad != nil
			if scores := own.Scores().Size(); scores > t.mostScores() && min(size.Queries, size.Keys) > 2*max(size.Size, size.ValueSize) {
				unstored[scores] = true
			}
		}
	}
	t.homes = findHomes(p, t.isFused)
	return p.Rewrite(t.replace).Simplify(), unstored
}

func (l Limits) mostScores() int { return cmp.Or(l.Scores, 1<<24) }

func (t *attender) isFused(n *graph.Node) bool {
	if !isAttention(n) || t.Attention == nil || resultOf(n) > graph.AttnValues {
		return false
	}
	size := AttentionOf(n)
	size.Trained = t.trained[graph.AttendingOf(n)]
	return t.Attention(size)
}

func (t *attender) replace(old, n *graph.Node) *graph.Node {
	h := t.homes[old]
	switch {
	case t.isFused(old):
		if part := h.part(t.flash(passOf(old), passOf(n))); h.node == old {
			return part
		}
	case isAttention(old):
		own := passOf(old)
		if t.plain[own] == nil {
			var wanted []int
			for _, result := range slices.DeleteFunc(slices.Clone(t.nodes[own]), t.isFused) {
				wanted = append(wanted, resultOf(result))
			}
			t.plain[own] = passOf(n).inBlocks(wanted, t.mostScores())
			// This marker is simplified away, but first gives all the results the node's origin.
			all := []*graph.Node{t.plain[own][resultOf(old)]}
			return graph.Make(graph.Spec{Op: graph.Hook}, slices.AppendSeq(all, maps.Values(t.plain[own]))...)
		}
		return t.plain[own][resultOf(old)]
	case h != nil:
		return h.made
	}
	return n
}

// flash returns the kernel for a pass, given its old and its new operands.
func (t *attender) flash(old, p pass) *graph.Node {
	if t.flashes[old] != nil {
		return t.flashes[old]
	}
	in := slices.Clone(p.In[:])
	if p.Has(graph.AttnOffset) {
		in[graph.AttnOffset] = p.ClampedOffset()
	}
	if g := p.grad; g != nil {
		own := pass{Attending: old.Attending}
		forward, result := t.flash(own, pass{Attending: p.Attending}), denseHome(Attended, g.DType, g.Shape)
		if nodes := t.nodes[own]; nodes != nil {
			result = t.homes[nodes[0]]
		}
		deltas := graph.Map(graph.Mul, g.Cast(graph.Float32), result.view(forward).Cast(graph.Float32))
		if g.Shape[2] > fewQueries {
			deltas = deltas.Reduce(graph.ReduceSum, 3)
		}
		in = append(in, g, denseHome(Statistics, graph.Float32, g.Shape.With(3, 2)).part(forward), deltas)
	}
	t.flashes[old] = graph.Make(graph.Spec{Op: graph.Flash, DType: in[0].DType, Attr: []int{p.TF32}}, in...)
	return t.flashes[old]
}

// beginFlash passes on a Flash's need for each element of its operands, whose offset is the variable Left.
func (c *chooser) beginFlash(r *root) {
	if c.limits.LibraryViews {
		c.beginLibraryFlash(r)
		return
	}
	const blockRows = 128 // queries that share each key, and the other way round
	n, a := r.node, AttentionOf(r.node)
	backward := len(n.In) > graph.AttnGrad
	r.kind, r.ops = Flash, float64(n.In[graph.AttnMask].Size())*float64(a.Size+a.ValueSize)/tileSide
	for i, operand := range n.In {
		times := 1
		switch {
		case i == graph.AttnKeys || i == graph.AttnValues:
			times = 1 + (a.Heads/a.KVHeads*a.Queries-1)/blockRows*prologueCost
		case backward && (i == graph.AttnQueries || i == graph.AttnGrad):
			times = 1 + (a.Keys-1)/blockRows*prologueCost
		}
		at := c.index.Unflatten(c.index.Var(Left, operand.Size()), operand.Shape)
		c.need(operand, use{by: r, count: float64(operand.Size()) * float64(times), apart: true}, at)
	}
}

// joinFlash puts a Part in the group of the kernel that writes it.
func (s *planner) joinFlash(r *root) {
	g := r.reads[0].from.current()
	r.group, g.roots, g.args = g, append(g.roots, r), g.args+1
}
