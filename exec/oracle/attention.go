package oracle

import (
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// attention computes an Attention or AttentionGrad in float64, a query at a time.
func attention(n *graph.Node, out array, in []array) {
	scores, groups := graph.AttendingOf(n).Scores(), n.In[graph.AttnKeys].Shape[1]
	queries, keys := scores[2], scores[3]
	rowOf := func(operand, row int) []float64 {
		x := n.In[operand]
		values := make([]float64, x.Shape[3])
		for i := range values {
			values[i] = in[operand][row*len(values)+i].Float(x.DType)
		}
		return values
	}
	sums := make([]float64, len(out))
	addTo := func(row int, factor float64, x []float64) {
		for i, v := range x {
			sums[row*len(x)+i] += factor * v
		}
	}
	scale, offset := in[graph.AttnScale][0].Float(n.In[graph.AttnScale].DType), int64(in[graph.AttnOffset][0])
	for row := range scores[:3].Size() {
		q, keep, firstKey := rowOf(graph.AttnQueries, row), rowOf(graph.AttnKeep, row), row/queries/(scores[1]/groups)*keys
		weights := rowOf(graph.AttnBias, row)
		for j := range weights {
			if weights[j] += scale * dot(q, rowOf(graph.AttnKeys, firstKey+j)); int64(j-row%queries) > offset || in[graph.AttnMask][row*keys+j] == 0 {
				weights[j] = math.Inf(-1)
			}
		}
		softmax(weights)
		if n.Op == graph.Attention {
			for j, w := range weights {
				addTo(row, w*keep[j], rowOf(graph.AttnValues, firstKey+j))
			}
			continue
		}
		g, ofKept, mean := rowOf(graph.AttnGrad, row), make([]float64, keys), 0.0
		for j, w := range weights {
			ofKept[j] = dot(g, rowOf(graph.AttnValues, firstKey+j))
			mean += w * keep[j] * ofKept[j]
		}
		for j, w := range weights {
			switch ofScore := w * (keep[j]*ofKept[j] - mean); n.Attr[1] {
			case graph.AttnQueries:
				addTo(row, scale*ofScore, rowOf(graph.AttnKeys, firstKey+j))
			case graph.AttnKeys:
				addTo(firstKey+j, scale*ofScore, q)
			case graph.AttnValues:
				addTo(firstKey+j, w*keep[j], g)
			case graph.AttnBias:
				sums[row*keys+j] = ofScore
			case graph.AttnKeep:
				sums[row*keys+j] = w * ofKept[j]
			}
		}
	}
	for i, sum := range sums {
		out[i] = graph.FromFloat(n.DType, sum)
	}
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// softmax gives zeros for a row with nothing in sight.
func softmax(x []float64) {
	peak, sum := slices.Max(x), 0.0
	if math.IsInf(peak, -1) {
		clear(x)
		return
	}
	for i := range x {
		x[i] = math.Exp(x[i] - peak)
		sum += x[i]
	}
	for i := range x {
		x[i] /= sum
	}
}
