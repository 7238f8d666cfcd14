package bucket

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/weft/weft/graph"
)

// Ladder is the lengths that plans are made for.
type Ladder struct {
	// Grain is the least step between them, a power of two.
	Grain int
	// Rungs is how many there are at most between one power of two and the next, a power of two.
	Rungs int
}

// Above returns the least length on the ladder that is not below that one. A length of 1 stays
// as it is, because it broadcasts.
func (l Ladder) Above(length int) int {
	if length <= 1 {
		return length
	}
	const fewRows = 4 // which have quicker kernels than a tile's worth
	if length <= fewRows {
		l.Grain = min(l.Grain, fewRows)
	}
	step := max(l.Grain, 1<<(bits.Len(uint(length-1))-1)/l.Rungs)
	return (length + step - 1) / step * step
}

// Grain returns a step in a length, which p has, that is small beside the time that a GPU takes just to launch p.
// doubled, unless it is nil, is the program for twice that length, and shows what grows faster than the length does.
func Grain(p, doubled *graph.Program, length int) int {
	const largest, startNs, launchNs = 256, 5000, 600
	work, launches := workOf(p)
	powers := slices.Repeat([]float64{1}, len(work))
	if doubled != nil {
		if more, _ := workOf(doubled); len(more) == len(work) {
			for i, ns := range work {
				if ns > 0 {
					powers[i] = max(1, math.Log2(more[i]/ns))
				}
			}
		}
	}
	// The dearest step is the last before the rungs are further apart than the grain.
	stepNs := func(grain int) (total float64) {
		step := float64(grain) / float64(length)
		for i, ns := range work {
			total += ns * (math.Pow(5*step, powers[i]) - math.Pow(4*step, powers[i]))
		}
		return total
	}
	grain := 1
	for grain < largest && stepNs(2*grain) < float64(startNs+launches*launchNs)/5 {
		grain *= 2
	}
	return grain
}

// workOf returns the nanoseconds that each part of p takes, and how many of those need a launch.
func workOf(p *graph.Program) (work []float64, launches int) {
	// Rough rates of an H100.
	const elementsPerNs, productsPerNs, halfProductsPerNs = 375, 15e3, 300e3
	for _, n := range p.Nodes {
		if class := n.Op.Class(); class != graph.Opaque && class != graph.Reduction {
			continue
		}
		elements, rate := n.Size(), productsPerNs
		if len(n.In) > 0 { // a user's kernel may have none
			elements = max(elements, n.In[0].Size())
		}
		if n.DType.IsHalf() {
			rate = halfProductsPerNs
		}
		work, launches = append(work, float64(elements)/elementsPerNs, products(n)/rate), launches+1
	}
	for i, n := range p.Outputs {
		if _, isVar := p.Overwrites[i]; !isVar {
			work = append(work, float64(n.Size())/elementsPerNs)
		}
	}
	return work, launches
}

func products(n *graph.Node) float64 {
	switch n.Op {
	case graph.MatMul:
		return float64(n.Size()) * float64(n.In[0].Shape[len(n.Shape)-1])
	case graph.Conv:
		return float64(n.Size()) * float64(n.In[1].Shape[2:].Size())
	case graph.Attention, graph.AttentionGrad:
		return 2 * float64(n.In[graph.AttnQueries].Size()) * float64(n.In[graph.AttnKeys].Shape[2])
	}
	return 0
}

// Key is equal for two traces exactly when their programs are, and is never a graph.Recording's.
func (t Trace) Key() []byte {
	key := []byte("\x00wide")
	add := func(numbers ...int) {
		key = binary.AppendUvarint(key, uint64(len(numbers)))
		for _, v := range numbers {
			key = binary.AppendVarint(key, int64(v))
		}
	}
	add(len(t.Nodes), t.Inputs)
	for _, n := range t.Nodes {
		key = binary.AppendUvarint(append(key, byte(n.Op), byte(n.DType)), uint64(n.Bits))
		add(len(n.In))
		add(n.Shape...)
		add(n.Attr...)
		for _, operand := range n.In {
			add(int(operand.Index))
		}
	}
	for i, n := range t.Outputs {
		if input, isVar := t.Overwrites[i]; isVar {
			add(int(n.Index), input)
		} else {
			add(int(n.Index))
		}
	}
	return key
}
