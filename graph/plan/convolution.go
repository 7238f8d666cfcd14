package plan

import "github.com/weft/weft/graph"

// ConvForm is how a device's own kernel wants a convolution.
type ConvForm struct {
	// Parts is how many ways the channels, and the filters' rows, are split among more blocks. A sum follows.
	Parts [2]int
	// Run, if it is set, asks for the filters to be stored with their channels last, padded to a multiple of it.
	Run int
}

// placeConvolutions gives each convolution the form that the device's kernel wants, or else writes it as matmuls.
func placeConvolutions(p *graph.Program, limits Limits) *graph.Program {
	return p.ReplaceConvolutions(func(n *graph.Node) *graph.Node {
		if limits.Convolve != nil {
			if form := limits.Convolve(graph.ConvolutionOf(n)); form != nil {
				return form.apply(n)
			}
		}
		return n.AsProducts()
	})
}

func (form ConvForm) apply(whole *graph.Node) *graph.Node {
	n := whole
	if form.Parts != [2]int{1, 1} {
		n = n.InParts(form.Parts[0], form.Parts[1])
	}
	if form.Run > 0 {
		channels := (n.In[1].Shape[2] + form.Run - 1) / form.Run * form.Run
		filters := stored(n.In[1].Frame(2, 0, channels).Permute([]int{0, 1, 3, 4, 2}))
		n = graph.Make(n.Spec(), n.In[0].Frame(2, 0, channels), filters.Permute([]int{0, 1, 4, 2, 3}))
	}
	parts := form.Parts[0] * form.Parts[1]
	if parts == 1 {
		return n
	}
	groupAxis := 1
	if graph.ConvolutionOf(n).WeightGrad {
		groupAxis = 0
	}
	sums := n.Reshape(graph.Shape{whole.Shape[:groupAxis+1].Size(), parts, whole.Shape[groupAxis+1:].Size()}).Reduce(graph.ReduceSum, 1)
	return sums.Reshape(whole.Shape).Cast(whole.DType)
}

// beginConvolution passes a Conv root's needs to its operands. A block computes each element that it takes only once.
func (c *chooser) beginConvolution(r *root) {
	const blocksPerElement = 2
	r.kind, r.ops = Tiled, ProductOf(r.node).Work()
	for i, operand := range r.node.In {
		count := max(operand.Size()*blocksPerElement, min(operand.Size(), 1<<14)*c.limits.Processors) * prologueCost
		at := c.index.Unflatten(c.index.Var(Left+i, operand.Size()), operand.Shape)
		c.need(operand, use{by: r, count: float64(count), apart: true}, at)
	}
}

// ProductOfConvolution returns the size of the matmul that does the same work.
func ProductOfConvolution(c graph.Convolution) Product {
	return Product{c.DType, c.Groups, c.Loops[graph.ConvFilter], c.Loops[graph.ConvImage] * c.Places(), c.Loops[graph.ConvChannel] * c.Taps(), c.TF32}
}
