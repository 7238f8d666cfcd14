package plan

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// foldEpilogues moves a bias and a ReLU into the library matmul before them.
func foldEpilogues(p *graph.Program, limits Limits) *graph.Program {
	if !limits.LibraryEpilogue {
		return p
	}
	uses := p.Uses()
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		if n.Op != graph.Add && n.Op != graph.Relu {
			return n
		}
		for i, operand := range n.In {
			product, shared := operand, uses[old.In[i].Index] > 1
			if operand.Op == graph.Reshape {
				product, shared = operand.In[0], shared || old.In[i].Op == graph.Reshape && uses[old.In[i].In[0].Index] > 1
			}
			if shared || product.Op != graph.MatMul || len(product.Attr) > 1 || limits.Matmul(ProductOf(product)) != Library {
				continue
			}
			spec := product.Spec()
			if n.Op == graph.Relu {
				spec.Attr = []int{spec.Attr[0], 1}
				return graph.Make(spec, product.In...).Reshape(n.Shape)
			}
			if bias := rowVector(n.In[1-i], ProductOf(product).N); bias != nil && len(product.In) == 2 {
				return graph.Make(spec, product.In[0], product.In[1], bias).Reshape(n.Shape)
			}
		}
		return n
	})
}

// rowVector returns the vector of that length which x repeats in each row, or nil.
func rowVector(x *graph.Node, length int) *graph.Node {
	if x.Op != graph.Broadcast || x.In[0].Size() != length || x.In[0].Shape[len(x.Shape)-1] != length {
		return nil
	}
	return x.In[0].Reshape(graph.Shape{1, length})
}

// matrixOf describes x as a strided view of the node that must be stored for it.
func matrixOf(b *index.Builder, x *graph.Node) Matrix {
	rank := len(x.Shape)
	rows, cols, batches := x.Shape[rank-2], x.Shape[rank-1], x.Shape[:rank-2]
	const batch = FirstSymbol
	at := append(b.Unflatten(b.Var(batch, batches.Size()), batches), b.Var(Row, rows), b.Var(Col, cols))
	best := Matrix{Stored: Stored{Node: x}, BatchStride: rows * cols, RowStride: cols, ColStride: 1}
	for isStrided(x.Op) {
		x, at = x.In[0], x.Source(b, at, 0)
		offset := b.Flatten(at, x.Shape)
		m, usable := Matrix{Stored: Stored{Node: x}, Offset: offset.Offset}, true
		for _, t := range offset.Terms {
			switch usable = usable && t.Atom.Kind == index.Variable && t.Scale > 0; t.Atom.Name {
			case Row:
				m.RowStride = t.Scale
			case Col:
				m.ColStride = t.Scale
			default:
				m.BatchStride = t.Scale
			}
		}
		// The stride of an axis of length 1 is free.
		switch {
		case (cols == 1 || m.ColStride == 1) && (rows == 1 || m.RowStride >= cols):
			m.ColStride, m.RowStride = 1, max(m.RowStride, cols)
		case (rows == 1 || m.RowStride == 1) && (cols == 1 || m.ColStride >= rows):
			m.RowStride, m.ColStride = 1, max(m.ColStride, rows)
		default:
			usable = false
		}
		if usable {
			best = m
		}
	}
	return best
}

func isStrided(op graph.Op) bool {
	return op == graph.Reshape || op == graph.Permute || op == graph.Slice || op == graph.Broadcast
}

// unreshaped returns the node whose memory is also x's.
func unreshaped(x *graph.Node) *graph.Node {
	for x.Op == graph.Reshape {
		x = x.In[0]
	}
	return x
}
