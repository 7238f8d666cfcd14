package plan

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// planner holds what the passes learn about a program.
type planner struct {
	*graph.Program
	limits Limits
	index  *index.Builder
	roots  []*root // by node; nil for a node that is computed wherever it is needed
	groups []*group
}

// root is an input, or a node that is computed in just one place.
type root struct {
	node     *graph.Node
	kind     Kind
	space    Space
	operands []Matrix
	reads    []read
	size     int // of its expression
	scalars  int
	ops      float64

	sharesVector bool

	group   *group
	readers []*group // other than its own
	output  int      // or -1
	place   Place
}

// read is one root's use of another.
type read struct {
	from *root
	// offset is in terms of the reader's space. It is nil if the two can never share a kernel.
	offset *index.Expr
}

// group is a Group in the making.
type group struct {
	Group
	roots      []*root
	mergedInto *group
	level      int // more than that of any group it reads from
	consumed   bool
	size, args int
	// summedWidth is the width of its ColumnSums, if it has any.
	summedWidth int

	order       int
	ns          float64
	sources     []*root  // what it reads from memory
	needs       []*group // groups that write what it reads
	waitsFor    []*group // groups that read what it overwrites
	launch      *launch
	aside       bool // whether it was set aside
	done        bool
	unmet, held int // how many of needs and of waitsFor are not done
	users       []*group
	unblocks    []*group
}

func newPlanner(p *graph.Program, limits Limits) *planner {
	return &planner{Program: p, limits: limits, index: index.NewBuilder(), roots: make([]*root, len(p.Nodes))}
}

func (r *root) isInput() bool { return r.node.Op == graph.Input }

func (r *root) bytesWritten() int {
	if r.node.Op == graph.Patch {
		return r.node.In[0].Bytes()
	}
	return r.node.Bytes()
}

// current follows merges.
func (r *root) current() *group {
	for r.group != nil && r.group.mergedInto != nil {
		r.group = r.group.mergedInto
	}
	return r.group
}
