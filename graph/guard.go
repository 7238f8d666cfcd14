package graph

import "strconv"

// A status is 0, or a failed check's number plus 1 above the low bits of a bad index.
const (
	statusValueBits = 40
	statusReach     = 1 << (statusValueBits - 1) // indices further from 0 are clamped
)

// Guard turns p's Check nodes into plain dataflow. If there are any, the result
// has one more output, a uint64 status, and when that is not zero each output
// that overwrites an input keeps the input's value.
func (p *Program) Guard() *Program {
	var status *Node
	checks, inputs := 0, make([]*Node, p.Inputs)
	guarded := p.replaceAll(func(_, n *Node) *Node {
		if n.Op == Input {
			inputs[n.Attr[0]] = n
		}
		if n.Op != Check {
			return n
		}
		checks++
		if found := checkStatus(n, checks); status == nil {
			status = found
		} else {
			status = Map(Max, status, found)
		}
		n.Origin().attribute(status, n.ID)
		return n.In[0]
	})
	if status == nil {
		return p
	}
	passed := Map(Equal, status, status.Like(0))
	status.Origin().attribute(passed, status.ID)
	for output, n := range guarded {
		if input, ok := p.Overwrites[output]; ok {
			old, start := inputs[input], NextID()
			guarded[output] = onlyIf(passed, n, old)
			if n.Op == Hook {
				n = n.In[0] // the new value, whose line says more than the step's
			}
			n.Origin().attribute(guarded[output], start)
		}
	}
	return p.withOutputs(append(guarded, status))
}

// onlyIf leaves an Update of old an Update, which can be done in place.
func onlyIf(passed, n, old *Node) *Node {
	if update := unmarked(n); update.Op == Update && unmarked(update.In[0]) == old {
		return Make(update.Spec(), old, update.In[1], update.In[2], passed)
	}
	return Map(Where, passed.BroadcastScalar(old.Shape), n, old)
}

func unmarked(n *Node) *Node {
	for n.Op == Hook || n.Op == Detach {
		n = n.In[0]
	}
	return n
}

func checkStatus(check *Node, number int) *Node {
	x := check.In[0]
	if x.Size() == 0 {
		return Fill(Uint64, nil, 0)
	}
	constant := func(v int64) *Node { return Fill(Int64, x.Shape, Bits(v)) }
	valid := Map(And, Map(LessEqual, constant(int64(check.Attr[0])), x), Map(Less, x, constant(int64(check.Attr[1]))))
	value := Map(Max, Map(Min, x, constant(statusReach-1)), constant(-statusReach))
	each := unless(valid, add(value, constant(int64(number)<<statusValueBits+statusReach))).Cast(Uint64)
	// The indices' users wait for the kernel that first reads them, so it must not be one long line.
	if size, piece := x.Size(), 1024; size > 4*piece {
		pieces := (size + piece - 1) / piece
		each = each.Reshape(Shape{size}).Pad(0, 0, pieces*piece-size, 0).Reshape(Shape{pieces, piece}).Reduce(ReduceMax, 1)
	}
	return each.ReduceAll(ReduceMax)
}

// ParseStatus returns which check a status other than 0 reports, and the index that failed it.
func ParseStatus(status Bits) (check int, index string) {
	value := int64(status&(1<<statusValueBits-1)) - statusReach
	if index = strconv.FormatInt(value, 10); value == statusReach-1 || value == -statusReach {
		index += " or beyond"
	}
	return int(status>>statusValueBits) - 1, index
}
