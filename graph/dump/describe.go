package dump

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// New describes a program as it was written, and its plan, which may be nil.
func New(title string, written *graph.Program, planned *Plan) *Dump {
	d := &Dump{Version: Version, Title: title, Written: graphOf(written), Simplified: graphOf(written.Simplify()), Plan: planned}
	d.Code = codeOf(d.Written.Origins)
	return d
}

func codeOf(origins []graph.Origin) map[string]map[int]string {
	code, files := map[string]map[int]string{}, map[string][]string{}
	for _, o := range origins {
		for _, f := range o.Stack {
			if code[f.File] == nil {
				text, _ := os.ReadFile(f.File) // a program may run far from its source
				code[f.File], files[f.File] = map[int]string{}, strings.Split(string(text), "\n")
			}
			if lines := files[f.File]; 0 < f.Line && f.Line <= len(lines) {
				code[f.File][f.Line] = strings.TrimSpace(lines[f.Line-1])
			}
		}
	}
	return code
}

func positions(nodes []*graph.Node) []int {
	found := make([]int, len(nodes))
	for i, n := range nodes {
		found[i] = int(n.Index)
	}
	return found
}

func graphOf(p *graph.Program) Graph {
	g := Graph{Nodes: make([]Node, len(p.Nodes)), Outputs: positions(p.Outputs), Origins: make([]graph.Origin, 1)}
	numbers := map[string]int{}
	for i, n := range p.Nodes {
		node := Node{Op: n.Op.String(), DType: n.DType.String(), Shape: append([]int{}, n.Shape...), In: positions(n.In), Attr: n.Attr}
		switch n.Op {
		case graph.Const:
			node.Value = constant(n)
		case graph.Custom:
			node.Value = n.Aux.(*graph.Kernel).Name
		}
		if o := n.Origin(); o != nil {
			key := fmt.Sprintf("%#v", *o)
			if numbers[key] == 0 {
				numbers[key], g.Origins = len(g.Origins), append(g.Origins, *o)
			}
			node.Origin = numbers[key]
		}
		g.Nodes[i] = node
	}
	return g
}

func constant(n *graph.Node) string {
	switch {
	case n.DType == graph.Float64:
		return fmt.Sprint(n.Bits.Float(n.DType))
	case n.DType.IsFloat():
		return fmt.Sprint(float32(n.Bits.Float(n.DType)))
	case n.DType == graph.Uint64:
		return fmt.Sprint(uint64(n.Bits))
	}
	return fmt.Sprint(n.Bits.Int(n.DType))
}

// PlanOf describes p. A device that has more to say of a launch does so in code,
// which may be nil, and returns the launch's source.
func PlanOf(p *plan.Plan, device string, code func(*plan.Launch, *Launch) (source string)) *Plan {
	d := &Plan{Device: device, Graph: graphOf(p.Program), Launches: make([]Launch, len(p.Launches)), ArenaBytes: p.ArenaBytes, Sources: []string{""}}
	sources, writers := map[string]int{"": 0}, map[*graph.Node]int{}
	for i, planned := range p.Launches {
		l := launchOf(planned)
		for _, g := range planned.Groups {
			for _, b := range g.Boundaries {
				l.NotFused = append(l.NotFused, Reason{writers[b.Node], int(b.Node.Index), b.Why})
			}
			for _, array := range g.Writes {
				writers[array.Node] = i
			}
		}
		if code != nil {
			source := code(planned, &l)
			if _, seen := sources[source]; !seen {
				sources[source], d.Sources = len(d.Sources), append(d.Sources, source)
			}
			l.Source = sources[source]
		}
		d.Launches[i] = l
	}
	return d
}

func launchOf(planned *plan.Launch) Launch {
	l := Launch{Kind: planned.Groups[0].Kind.String(), After: planned.After}
	var loops []string
	most, mainGroup := -1.0, 0
	for i, g := range planned.Groups {
		for _, n := range computedBy(g) {
			l.Nodes, l.Ops = append(l.Nodes, int(n.Index)), l.Ops+opsOf(n)
			if weight := weightOf(n); weight >= most {
				most, mainGroup, l.Main, l.Name = weight, i, int(n.Index), n.Op.String()
			}
		}
		l.Reads, l.Writes = appendArrays(l.Reads, g.Reads), appendArrays(l.Writes, g.Writes)
		loops = append(loops, loopsOf(g))
	}
	slices.Sort(l.Nodes)
	loops[0], loops[mainGroup] = loops[mainGroup], loops[0]
	l.Nodes, l.Loops = slices.Compact(l.Nodes), strings.Join(loops, ", ")
	for _, array := range slices.Concat(l.Reads, l.Writes) {
		l.Bytes += array.Bytes
	}
	return l
}

func loopsOf(g *plan.Group) string {
	switch {
	case g.Anchor != nil && (g.Anchor.Op == graph.MatMul || g.Anchor.Op == graph.Conv):
		size := plan.ProductOf(g.Anchor)
		return strings.TrimPrefix(fmt.Sprintf("%d of %dx%d by %dx%d", size.Batch, size.M, size.K, size.K, size.N), "1 of ")
	case g.Kind == plan.Flash:
		size := plan.AttentionOf(g.Anchor)
		return fmt.Sprintf("%d of %dx%d", size.Batch*size.Heads, size.Queries, size.Keys)
	case g.Space.Cols == 1 || g.Anchor != nil && g.Anchor.Op == graph.Segment:
		return fmt.Sprint(g.Space.Rows)
	}
	return fmt.Sprintf("%dx%d", g.Space.Rows, g.Space.Cols)
}

func appendArrays(arrays []Array, stored []plan.Stored) []Array {
	for _, s := range stored {
		if a := (Array{int(s.Node.Index), [...]string{"input", "output", "arena"}[s.Area], s.At, s.Node.Bytes()}); !slices.Contains(arrays, a) {
			arrays = append(arrays, a)
		}
	}
	return arrays
}

// computedBy returns g's members and the nodes between them and what it reads, in order.
func computedBy(g *plan.Group) []*graph.Node {
	found := map[*graph.Node]bool{}
	for pending := slices.Clone(g.Members); len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if !found[n] && !slices.ContainsFunc(g.Reads, func(s plan.Stored) bool { return s.Node == n }) {
			found[n], pending = true, append(pending, n.In...)
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *graph.Node) int { return int(a.Index - b.Index) })
}

// weightOf ranks the nodes of a launch. Those that give a kernel its form come before maps of the same size.
func weightOf(n *graph.Node) float64 {
	switch class := n.Op.Class(); {
	case class == graph.Reduction || class == graph.Opaque:
		return 3 * max(opsOf(n), float64(n.Size()))
	case class == graph.View && n.Op != graph.Broadcast && n.Op != graph.Reshape:
		return 0.9 * float64(n.Size())
	}
	return opsOf(n)
}

func opsOf(n *graph.Node) float64 {
	switch class := n.Op.Class(); {
	case n.Op == graph.MatMul || n.Op == graph.Conv:
		return 2 * plan.ProductOf(n).Work()
	case n.Op == graph.Flash: // counting the scores that Causal hides
		size := plan.AttentionOf(n)
		depth := size.Size + size.ValueSize
		if len(n.In) > graph.AttnGrad && plan.Splits(n) == 0 {
			depth = 3*size.Size + 2*size.ValueSize
		}
		return 2 * float64(n.In[graph.AttnMask].Size()) * float64(depth)
	case n.Op == graph.MulAdd:
		return 2 * float64(n.Size())
	case class == graph.Pointwise:
		return float64(n.Size())
	case class == graph.Reduction || n.Op == graph.Scan || n.Op == graph.Segment || n.Op == graph.ColumnSums:
		return float64(n.In[0].Size())
	}
	return 0
}
