package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

// blockQueries is the fewest queries in a block, below which its matmuls would be slow.
const blockQueries = 64

// inBlocks computes the wanted results of a pass with other ops. If there are more than
// mostScores, it takes a block of queries at a time, so that memory is linear in the length.
func (p pass) inBlocks(wanted []int, mostScores int) map[int]*graph.Node {
	scores, results := p.Scores(), map[int]*graph.Node{}
	queries, keys := scores[2], scores[3]
	if p.grad == nil && mayBeUnfilled(p.Attending) {
		p.In[graph.AttnValues] = p.FilledValues(graph.Fill(graph.Int64, nil, graph.Bits(queries)))
	}
	step := max(1, mostScores/(scores.Size()/queries)/blockQueries) * blockQueries
	if scores.Size() <= mostScores || step >= queries {
		// The backward pass then shares the forward one's weights.
		for _, result := range wanted {
			results[result] = p.compute(result)
		}
		return results
	}
	for _, shared := range []int{graph.AttnKeys, graph.AttnValues} {
		if x := p.In[shared]; unreshaped(x).Op != graph.Input {
			p.In[shared] = stored(x)
		}
	}
	// Each block waits for the one before it. The largest goes first, so that the others fit its memory.
	rows, earlier := map[int][]*graph.Node{}, []*graph.Node{p.grad}
	for first := (queries - 1) / step * step; first >= 0; first -= step {
		block := p.block(first, min(step, queries-first))
		for _, done := range earlier {
			if done != nil {
				block.In[graph.AttnQueries] = graph.Make(graph.Spec{Op: graph.After}, block.In[graph.AttnQueries], done)
			}
		}
		if block.grad != nil {
			block.grad = graph.Make(graph.Spec{Op: graph.After}, block.grad, block.In[graph.AttnQueries])
		}
		earlier = nil
		for _, result := range wanted {
			x := block.compute(result)
			switch result {
			case graph.AttnKeys, graph.AttnValues:
				x = x.Cast(graph.Widened(x.DType)).Frame(2, 0, keys)
				if sum := results[result]; sum != nil {
					x = graph.Map(graph.Add, sum, x)
				}
				results[result] = x
			case graph.AttnBias, graph.AttnKeep:
				rows[result] = append(rows[result], x.Frame(3, 0, keys))
			default:
				rows[result] = append(rows[result], x)
			}
			earlier = append(earlier, unreshaped(x))
		}
	}
	for _, result := range wanted {
		if blocks := rows[result]; blocks != nil {
			slices.Reverse(blocks)
			results[result] = graph.Make(graph.Spec{Op: graph.Concat, Attr: []int{2}}, blocks...)
		} else {
			results[result] = results[result].Cast(p.grad.DType)
		}
	}
	return results
}

func (p pass) compute(result int) *graph.Node {
	if p.grad == nil {
		return p.Result()
	}
	return p.Gradient(p.grad, result)
}

// block returns the pass for count queries from first on, less the keys that a constant offset hides from them all.
func (p pass) block(first, count int) pass {
	keys, offset := p.Scores()[3], p.In[graph.AttnOffset]
	if offset.Op == graph.Const {
		last := int(max(min(int64(offset.Bits), int64(keys)), -int64(p.Scores()[2]))) + first
		keys, p.In[graph.AttnOffset] = min(max(last+count, 1), keys), offset.Like(float64(last))
	} else {
		p.In[graph.AttnOffset] = graph.Map(graph.Add, p.ClampedOffset(), offset.Like(float64(first)))
	}
	for i, x := range p.In {
		switch i {
		case graph.AttnQueries:
			p.In[i] = x.Slice(2, first, count, 1)
		case graph.AttnKeys, graph.AttnValues:
			p.In[i] = x.Frame(2, 0, keys)
		case graph.AttnMask, graph.AttnBias, graph.AttnKeep:
			if p.In[i] = x.Slice(2, first, count, 1).Frame(3, 0, keys); x.Op == graph.Const {
				p.In[i] = graph.Fill(x.DType, p.In[i].Shape, x.Bits)
			}
		}
	}
	if p.grad != nil {
		p.grad = p.grad.Slice(2, first, count, 1)
	}
	return p
}
