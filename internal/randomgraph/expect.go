package randomgraph

import (
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/graph"
)

// expect returns the spans of the outputs of p, which has no Check nodes.
func expect(p *graph.Program, args Arguments) [][]span {
	values, uses := make([][]span, len(p.Nodes)), p.Uses()
	for i, n := range p.Nodes {
		in := make([][]span, len(n.In))
		for j, operand := range n.In {
			in[j] = values[operand.Index]
			if uses[operand.Index]--; uses[operand.Index] == 0 {
				values[operand.Index] = nil
			}
		}
		if n.Op == graph.Reshape || n.Op.Class() == graph.Marker {
			values[i] = in[0]
		} else if values[i] = make([]span, n.Size()); n.Size() > 0 {
			evaluate(n, values[i], in, args)
		}
	}
	outputs := make([][]span, len(p.Outputs))
	for i, n := range p.Outputs {
		outputs[i] = values[n.Index]
	}
	return outputs
}

func evaluate(n *graph.Node, out []span, in [][]span, args Arguments) {
	switch class := n.Op.Class(); {
	case class == graph.Leaf:
		for i := range out {
			out[i] = exactly(n.DType, leaf(n, i, args))
		}
	case class == graph.Pointwise:
		last := len(in) - 1
		for i := range out {
			out[i] = pointwise(n.Op, n.In[last].DType, n.DType, in[0][i], in[min(1, last)][i], in[last][i])
		}
	case n.Op == graph.Scan:
		scan(n, out, in[0])
	case n.Op == graph.MatMul && n.DType.IsFloat():
		floatMatMul(n, out, in[0], in[1])
	case dependsOnUnknown(n, in):
		for i := range out {
			out[i] = anything
		}
	case class == graph.View || n.Op == graph.Update:
		view(n, out, in)
	case class == graph.Reduction:
		combine(n, out, in[0], consult(numbered(n.Shape, 0).Broadcast(n.In[0].Shape)))
	case n.Op == graph.Scatter:
		combine(n, out, in[0], consult(numbered(n.Shape, 0).Gather(n.Attr[0], integers(n.In[1], in[1]))))
	default:
		operands := make([]*graph.Node, len(in))
		for i := range in {
			operands[i] = integers(n.In[i], in[i])
		}
		result := consult(graph.Make(n.Spec(), operands...))
		for i := range out {
			out[i].bits = graph.Load(n.DType, result, i)
		}
	}
}

func leaf(n *graph.Node, i int, args Arguments) graph.Bits {
	switch n.Op {
	case graph.Input:
		return graph.Load(n.DType, args.Inputs[n.Attr[0]], i)
	case graph.Scalar:
		return args.Scalars[n.Attr[0]]
	case graph.Iota:
		return graph.Bits(i)
	default:
		return n.Bits
	}
}

// dependsOnUnknown reports whether an operand that the oracle would have to be given is not known.
func dependsOnUnknown(n *graph.Node, in [][]span) bool {
	switch n.Op {
	case graph.Gather, graph.Scatter:
		in = in[1:]
	case graph.Update:
		in = in[2:]
	case graph.Sort, graph.MatMul:
	default:
		return false
	}
	return slices.ContainsFunc(in, func(x []span) bool { return slices.Contains(x, anything) })
}

// view asks the oracle where each element comes from, by applying n to element numbers.
func view(n *graph.Node, out []span, in [][]span) {
	sources, operands := []span{{}}, make([]*graph.Node, len(in)) // number 0 is padding
	for i, x := range in {
		if n.Op == graph.Gather && i == 1 || n.Op == graph.Update && i > 1 {
			operands[i] = integers(n.In[i], x)
		} else {
			operands[i], sources = numbered(n.In[i].Shape, len(sources)), append(sources, x...)
		}
	}
	numbers := consult(graph.Make(n.Spec(), operands...))
	for i := range out {
		out[i] = sources[graph.Load(graph.Int32, numbers, i)]
	}
}

// combine folds each element of x into the element of out that targets gives the number of.
func combine(n *graph.Node, out, x []span, targets []byte) {
	op := n.Combiner()
	folds := slices.Repeat([]fold{newFold(op, n.DType)}, len(out))
	for i, s := range x {
		folds[graph.Load(graph.Int32, targets, i)].include(op, n.DType, s)
	}
	for i := range out {
		out[i] = folds[i].result(op, n.DType)
	}
}

func encode(d graph.DType, count int, element func(i int) graph.Bits) []byte {
	data := make([]byte, count*d.Size())
	for i := range count {
		graph.Store(d, data, i, element(i))
	}
	return data
}

func numbered(shape graph.Shape, first int) *graph.Node {
	data := encode(graph.Int32, shape.Size(), func(i int) graph.Bits { return graph.Bits(first + i) })
	return graph.NewInput(graph.Int32, shape, data, nil)
}

func integers(like *graph.Node, x []span) *graph.Node {
	return graph.NewInput(like.DType, like.Shape, encode(like.DType, len(x), func(i int) graph.Bits { return x[i].bits }), nil)
}

// consult has the oracle compute a node from inputs that hold their bytes.
func consult(n *graph.Node) []byte {
	r := graph.Record([]*graph.Node{n}, 0)
	b := exec.Bindings{Outputs: []exec.Memory{{Host: make([]byte, n.Bytes())}}}
	for _, source := range r.Inputs {
		b.Inputs = append(b.Inputs, exec.Memory{Host: source.Data.([]byte)})
	}
	executable, err := oracle.Backend{}.Load(r.Program())
	if err == nil {
		err = executable.Launch(&b)
	}
	if err != nil {
		panic("weft: internal error: " + err.Error())
	}
	return b.Outputs[0].Host
}
