package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

func isUpdate(n *graph.Node) bool { return n.Op == graph.Update }

// patchUpdates removes Update nodes. One that replaces the input it updates becomes
// a Patch, which writes only the new part. Any other chooses between old and new.
func patchUpdates(p *graph.Program) *graph.Program {
	if !slices.ContainsFunc(p.Nodes, isUpdate) {
		return p
	}
	p = p.MapOutputs(func(i int, n *graph.Node) *graph.Node { return markInPlace(p, i, n) })
	var conditions []*graph.Node
	for _, n := range p.Outputs {
		if isInPlace(n) {
			conditions = append(conditions, n.In[3])
		}
	}
	p, decides := p.Hoist(conditions)
	uses, twins := p.Uses(), map[*graph.Node]*graph.Node{}
	for _, n := range p.Outputs {
		if isInPlace(n) && uses[n.In[0].Index] == 2 && onlyReshaped(n.In[0], uses) {
			twins[n.In[0]] = n
		}
	}
	replaced, patches := make([]*graph.Node, len(p.Nodes)), map[*graph.Node]*graph.Node{}
	patch := func(update *graph.Node) *graph.Node {
		if patches[update] == nil {
			patches[update] = patchFor(update, replaced)
		}
		return patches[update]
	}
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		switch {
		case !isUpdate(n):
		case isInPlace(n):
			n = patch(old)
		case int(old.Index) >= decides && readsPatch(old, twins[old.In[0]]):
			n = patch(twins[old.In[0]])
		default:
			n = chosen(n)
		}
		replaced[old.Index] = n
		return n
	})
}

// markInPlace gives an Update of the input that it replaces a node of its own, with a condition and the output's number.
func markInPlace(p *graph.Program, output int, n *graph.Node) *graph.Node {
	update := unreshaped(n)
	if input, ok := p.Overwrites[output]; ok && isUpdate(update) {
		if old := unreshaped(update.In[0]); old.Op == graph.Input && old.Attr[0] == input {
			in := append(slices.Clone(update.In), graph.Fill(graph.Bool, nil, 1))[:4]
			return graph.Make(graph.Spec{Op: graph.Update, Attr: []int{update.Attr[0], output}}, in...)
		}
	}
	return n
}

func isInPlace(n *graph.Node) bool { return isUpdate(n) && len(n.Attr) > 1 }

// onlyReshaped reports whether x is an input, or all that is made of one.
func onlyReshaped(x *graph.Node, uses []int) bool {
	return x.Op == graph.Input || uses[x.In[0].Index] == 1
}

// readsPatch reports whether the users of an Update should read the memory that its twin has patched. Nothing
// else reads the old value then, so nothing can be waiting for them. If the twin's condition fails, so has the run.
func readsPatch(update, twin *graph.Node) bool {
	return twin != nil && twin.Attr[0] == update.Attr[0] && slices.Equal(twin.In[:3], update.In)
}

// patchFor copies the operands, so that a Patch never has to come before another write to an input.
func patchFor(update *graph.Node, replaced []*graph.Node) *graph.Node {
	part, start, condition := replaced[update.In[1].Index], replaced[update.In[2].Index], replaced[update.In[3].Index]
	axis := update.Attr[0]
	start = graph.Map(graph.Where, condition.Reshape(start.Shape), graph.ClampedStart(start, update.Shape[axis]-part.Shape[axis]), start.Like(-1))
	return graph.Make(graph.Spec{Op: graph.Patch, DType: update.DType, Shape: update.Shape, Attr: update.Attr}, stored(part), stored(start))
}

// chosen computes an Update element by element.
func chosen(n *graph.Node) *graph.Node {
	apply, x, part, axis := graph.Map, n.In[0], n.In[1], n.Attr[0]
	length, line := part.Shape[axis], graph.Line(len(x.Shape), axis, x.Shape[axis])
	start, positions := graph.ClampedStart(n.In[2], x.Shape[axis]-length).BroadcastScalar(line), graph.Positions(line, axis)
	inside := apply(graph.Equal, positions, start)
	if length == 1 {
		part = part.Broadcast(x.Shape)
	} else {
		from := apply(graph.Sub, positions, start)
		inside = apply(graph.And, apply(graph.LessEqual, from.Like(0), from), apply(graph.Less, from, from.Like(float64(length))))
		part = part.Gather(axis, from)
	}
	if len(n.In) > 3 {
		inside = apply(graph.And, inside, n.In[3].BroadcastScalar(line))
	}
	return apply(graph.Where, inside.Broadcast(x.Shape), part, x)
}
