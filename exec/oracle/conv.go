package oracle

import "github.com/weft/weft/graph"

func convolve(n *graph.Node, out array, in []array) {
	c, x, w := graph.ConvolutionOf(n), n.In[0].Shape, n.In[1].Shape
	for i, at := range positions(n.Shape) {
		image, group, filter, sum := at[0], at[1], at[2], 0.0
		if c.WeightGrad {
			group, filter, image = at[0], at[1], at[2]
		}
		for _, k := range positions(w[2:]) {
			row, col := at[3]*c.Stride[0]+k[1]*c.Dilation[0], at[4]*c.Stride[1]+k[2]*c.Dilation[1]
			element, weight := in[0][offset(x, []int{image, group, k[0], row, col})], in[1][offset(w, []int{group, filter, k[0], k[1], k[2]})]
			sum += element.Float(c.DType) * weight.Float(c.DType)
		}
		out[i] = graph.FromFloat(n.DType, sum)
	}
}
