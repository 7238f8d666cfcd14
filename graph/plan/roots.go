package plan

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

const (
	// maxRootSize bounds one root's expression, and so compile times and kernel arguments.
	maxRootSize = 320
	loadCost    = 3
	// tileSide is roughly how many results of a Tiled matmul share each operand element.
	tileSide = 32
	// prologueCost is how much more an op costs there than in a map, since few threads do it and the products wait for them.
	prologueCost = 6
)

// use is a root's need for a node's element.
type use struct {
	by    *root
	at    index.Position // nil if the node must be stored
	count float64        // how many times the root computes it
	// apart is whether the root needs elements other than those of its own row.
	apart bool
	// shared is whether it is for a vector that all the root's rows share.
	shared bool
}

// chooseRoots goes from the outputs back. When it reaches a node, every use of
// the node is known, down to the position, and it weighs storing against recomputing.
func (s *planner) chooseRoots(unstored map[int]bool) {
	c := chooser{planner: s, unstored: unstored, uses: make([][]use, len(s.Nodes)), cones: s.estimateCones(), norms: findNorms(s.Program), symbols: map[symbol]int{}}
	outputs := make(map[*graph.Node]int, len(s.Outputs))
	for i, n := range s.Outputs {
		outputs[n] = i
	}
	for i, n := range slices.Backward(s.Nodes) {
		uses := distinct(c.uses[i])
		c.uses[i] = nil
		output, isOutput := outputs[n]
		if !isOutput {
			output = -1
		}
		if n.Size() == 0 && isOutput || len(uses) == 0 && !isOutput {
			continue
		}
		if !isOutput && !c.mustStore(n, uses) {
			for _, u := range uses {
				c.expand(n, u)
			}
			continue
		}
		r := &root{node: n, output: output, space: mapSpace(n.Size())}
		s.roots[i] = r
		for _, u := range uses {
			from := read{from: r}
			if u.at != nil && !u.apart {
				from.offset = s.index.Flatten(u.at, n.Shape)
			}
			u.by.reads = append(u.by.reads, from)
			u.by.ops += u.count * loadCost
		}
		c.begin(r)
	}
}

type chooser struct {
	*planner
	uses    [][]use
	cones   []cone
	norms   []int
	symbols map[symbol]int
	// unstored has the sizes of the arrays that are too large to store merely to save time.
	unstored map[int]bool
}

type symbol struct {
	node *graph.Node
	at   string
}

func distinct(uses []use) []use {
	if len(uses) < 2 {
		return uses
	}
	type key struct {
		by            *root
		at            string
		stored, apart bool
	}
	seen := make(map[key]bool, len(uses))
	return slices.DeleteFunc(uses, func(u use) bool {
		k := key{u.by, u.at.Key(), u.at == nil, u.apart}
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}

func (c *chooser) need(n *graph.Node, u use, at index.Position) {
	u.at = at
	u.by.size++
	c.uses[n.Index] = append(c.uses[n.Index], u)
}

// begin passes a new root's needs to its operands.
func (c *chooser) begin(r *root) {
	n, b := r.node, c.index
	whole := use{by: r, count: float64(n.Size())}
	own := func() index.Position { return b.Unflatten(b.Var(Row, n.Size()), n.Shape) }
	switch {
	case n.Op == graph.Input:
	case n.Op.Class() == graph.Reduction || n.Op == graph.Scan:
		if r.space = lineSpace(n.In[0].Shape, n.Attr); n.Op == graph.Scan {
			r.space = lineSpace(n.Shape, n.Attr[:1])
		}
		whole.count, r.sharesVector = float64(n.In[0].Size()), c.sharesVector(r, n.In[0])
		c.need(n.In[0], whole, OperandPosition(b, n))
	case n.Op == graph.Segment:
		c.beginSegment(r, own())
	case n.Op == graph.ColumnSums:
		c.beginColumnSums(r)
	case c.limits.pipelines(n):
		c.beginPipelined(r)
	case n.Op == graph.MatMul:
		c.beginMatmul(r)
	case Splits(n) > 0:
		c.beginSplit(r)
	case n.Op == graph.Flash:
		c.beginFlash(r)
	case n.Op == graph.Part:
		c.need(n.In[0], whole, nil)
	case n.Op == graph.Conv:
		c.beginConvolution(r)
	case n.Op == graph.Sort || n.Op == graph.Tally || n.Op == graph.Patch || n.Op == graph.Custom:
		if r.kind = Single; n.Op == graph.Patch {
			r.space, whole.count = mapSpace(n.In[0].Size()), float64(n.In[0].Size())
		}
		for _, operand := range n.In {
			if operand.Size() > 0 {
				c.need(unreshaped(operand), whole, nil)
			}
		}
	default:
		whole.at = own()
		c.expand(n, whole)
	}
}

func (c *chooser) beginSegment(r *root, at index.Position) {
	n, axis := r.node, r.node.Attr[0]
	r.space.Cols = n.In[0].Shape[axis]
	for _, bound := range n.In[1:3] {
		c.need(bound, use{by: r, count: float64(bound.Size()), apart: true}, SegmentBounds(c.index, n, at))
	}
	elements := use{by: r, count: float64(n.In[0].Size()), apart: true}
	if totals, _ := SegmentChunk(n); totals != nil {
		c.need(totals, use{by: r}, nil)
	} else if len(n.Attr) > 2 {
		elements.count = 0 // the Segment that takes these totals skips the same elements
	}
	at[axis] = c.symbol(n, nil, r.space.Cols)
	c.need(n.In[0], elements, at)
}

func (c *chooser) beginMatmul(r *root) {
	n, p := r.node, ProductOf(r.node)
	r.kind, r.ops = c.limits.Matmul(p), p.Work()
	for i, operand := range n.In {
		if r.kind == Library {
			m := c.operandOf(operand)
			if i == 2 && m.ColStride != 1 {
				m = Matrix{Stored: Stored{Node: operand}, RowStride: p.N, ColStride: 1}
			}
			r.operands = append(r.operands, m)
			c.need(m.Node, use{by: r}, nil)
			continue
		}
		times := 1 + ([]int{p.N, p.M}[i]-1)/tileSide*prologueCost
		// However few the tiles are, each takes as long as if they filled the device.
		count := max(float64(operand.Size())*float64(times), float64(c.limits.Processors*p.K*tileSide/2*prologueCost/2))
		at := c.index.Unflatten(c.index.Var(Left+i, operand.Size()), operand.Shape)
		c.need(operand, use{by: r, count: count, apart: true}, at)
	}
}

// expand computes n inside the root of a use.
func (c *chooser) expand(n *graph.Node, u use) {
	u.by.ops += u.count * float64(n.Op.Cost())
	for i, operand := range n.In {
		switch {
		case n.Op == graph.After && operand.Size() == 0: // there is nothing to wait for
		case n.Op == graph.After && i == 1:
			c.need(operand, u, nil)
		case n.Op == graph.Gather && i == 0:
			at, axis := n.Source(c.index, u.at, 0), n.Attr[0]
			at[axis] = c.symbol(n.In[1], n.Source(c.index, u.at, 1), operand.Shape[axis])
			c.need(operand, u, at)
		case n.Op == graph.Broadcast:
			c.need(operand, c.share(n, u), n.Source(c.index, u.at, i))
		case n.Op.Class() == graph.Reduction:
			u.count = float64(operand.Size())
			c.need(operand, u, OperandPosition(c.index, n))
		case n.Op.Class() == graph.View:
			c.need(operand, u, n.Source(c.index, u.at, i))
		default:
			c.need(operand, u, u.at)
		}
	}
	if n.Op == graph.Scalar {
		u.by.scalars++
	}
}

// symbol stands for the value of an element that is used as an index.
func (c *chooser) symbol(n *graph.Node, at index.Position, size int) *index.Expr {
	key := symbol{n, at.Key()}
	if _, ok := c.symbols[key]; !ok {
		c.symbols[key] = FirstSymbol + len(c.symbols)
	}
	return c.index.Var(c.symbols[key], size)
}

func isApart(u use) bool { return u.apart }

func alwaysRoot(n *graph.Node) bool {
	class := n.Op.Class()
	return n.Op == graph.Input || n.Op == graph.After || class == graph.Reduction || class == graph.Opaque
}

func (c *chooser) mustStore(n *graph.Node, uses []use) bool {
	largest := 0
	for _, u := range uses {
		if u.at == nil {
			return true
		}
		largest = max(largest, u.by.size)
	}
	switch {
	case c.inSharedNorm(n, uses):
		return false
	case alwaysRoot(n):
		return true
	case n.Op.Class() == graph.Leaf || n.Op == graph.Broadcast:
		return false
	case n.Op == graph.Cast && n.DType.Size() > n.In[0].DType.Size() && largest <= maxRootSize && !slices.ContainsFunc(uses, isApart):
		return false // its operand is smaller, and as good
	case len(n.In) == 1 && n.Op.Class() == graph.View:
		return largest > 2*maxRootSize && n.In[0].Op.Class() == graph.View && n.In[0].Op != graph.Broadcast
	}
	return largest > maxRootSize || !c.unstored[n.Size()] && c.cheaperStored(n, uses)
}

func (c *chooser) cheaperStored(n *graph.Node, uses []use) bool {
	size, count := float64(n.Size()), 0.0
	for _, u := range uses {
		count += u.count
	}
	if count <= size {
		return false
	}
	roots := 1.0
	if len(uses) > 1 {
		seen := map[*root]bool{}
		for _, u := range uses {
			seen[u.by] = true
		}
		roots = float64(len(seen))
	}
	cone, limits := c.cones[n.Index], c.limits
	recompute := (count-size)*cone.ops/limits.OpsPerNs + (roots-1)*cone.bytes/limits.BytesPerNs + float64(len(uses)-1)*cone.ops*limits.CodeNs
	store := (roots + 1) * float64(n.Bytes()) / limits.BytesPerNs
	switch {
	case cone.followsKernel:
		// It can be stored by the kernel before it, in place of that kernel's own result.
		store -= 2 * min(cone.bytes, float64(n.Bytes())) / limits.BytesPerNs
	case limits.Pack && !slices.ContainsFunc(uses, func(u use) bool { return c.cones[u.by.node.Index].depth < cone.depth+2 }):
		// It can share a launch that comes before its users anyway.
	case count > roots*size:
		store += limits.LaunchNs
	default:
		store += limits.LaunchNs / 2 // one of its users may well store it
	}
	return recompute > store
}

// cone estimates what computing a node takes, back to the nodes that are stored or have other uses.
type cone struct {
	ops, bytes    float64
	depth         int  // the most kernels on a path to it
	followsKernel bool // whether it maps, element for element, the result of a generated kernel
}

func (s *planner) estimateCones() []cone {
	cones, uses := make([]cone, len(s.Nodes)), s.Uses()
	for i, n := range s.Nodes {
		depth := 0
		for _, operand := range n.In {
			depth = max(depth, cones[operand.Index].depth)
		}
		if alwaysRoot(n) {
			if n.Op != graph.Input {
				depth++
			}
			generated := n.Op.Class() == graph.Reduction || n.Op == graph.Conv || n.Op == graph.MatMul && (s.limits.LibraryMaps || s.limits.Matmul(ProductOf(n)) == Tiled)
			cones[i] = cone{loadCost, float64(n.Bytes()), depth, generated}
			continue
		}
		c := cone{ops: float64(n.Op.Cost()), depth: depth}
		for j, operand := range n.In {
			from := cones[operand.Index]
			switch shares := float64(uses[operand.Index]); {
			case shares > 1 && operand.Op.Class() == graph.Pointwise:
				from = cone{ops: loadCost, bytes: min(from.bytes, float64(operand.Bytes()))}
			case operand.Op == graph.Pad:
				// A stencil's points mostly load each other's elements.
				from.ops, from.bytes = from.ops/shares, from.bytes/shares
			}
			if slices.Index(n.In[:min(j, 2)], operand) < 0 {
				c.ops, c.bytes = min(c.ops+from.ops, maxRootSize*loadCost), c.bytes+from.bytes
			}
			c.followsKernel = c.followsKernel || from.followsKernel && (n.Op.Class() == graph.Pointwise || n.Op == graph.Reshape)
		}
		if n.Op == graph.Slice || n.Op == graph.Gather {
			c.bytes *= min(1, float64(n.Size())/float64(n.In[0].Size()))
		}
		cones[i] = c
	}
	return cones
}
