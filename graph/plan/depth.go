package plan

import "github.com/weft/weft/graph"

// splitDepth turns a matmul with few results and a long sum into a batch of shorter ones, and a sum over those.
func (d decomposer) splitDepth(n *graph.Node) *graph.Node {
	p := ProductOf(n)
	parts := d.DepthParts(p)
	if parts == 1 {
		return n
	}
	left := n.In[0].Reshape(graph.Shape{p.Batch, p.M, parts, p.K / parts}).SwapAxes(1, 2)
	right := n.In[1].Reshape(graph.Shape{p.Batch, parts, p.K / parts, p.N})
	return d.reduce(graph.Make(n.Spec(), left, right), graph.ReduceSum, []int{1}).Reshape(n.Shape)
}
