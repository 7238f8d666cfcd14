package randomgraph

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/graph"
)

func TestASeedGivesOneCase(t *testing.T) {
	for seed := range uint64(50) {
		a, b := Generate(seed, Options{}), Generate(seed, Options{Large: 1e-9})
		require.Equal(t, a.String(), b.String())
		require.Equal(t, a.Arguments, b.Arguments)
	}
}

func TestCasesCoverThePrimitivesAndAreMostlyPinnedDown(t *testing.T) {
	ops, dtypes, ranks := map[graph.Op]bool{}, map[graph.DType]bool{}, map[int]bool{}
	var elements, loose, nans int
	for seed := range uint64(600) {
		c := Generate(seed, Options{})
		require.NoError(t, c.Program.Verify())
		require.True(t, minNodes <= len(c.Program.Nodes) && len(c.Program.Nodes) <= maxNodes, "%v", c)
		for _, n := range c.Program.Nodes {
			ops[n.Op], dtypes[n.DType], ranks[len(n.Shape)] = true, true, true
		}
		for _, s := range slices.Concat(expect(c.Program.Guard(), c.Arguments[0])...) {
			if elements++; s.unknown || s.hi-s.lo > 0.05*max(s.magnitude(), 0.1) {
				loose++
			} else if s.isNaN() {
				nans++
			}
		}
	}
	plannersOwn := []graph.Op{graph.TanhPlusOne, graph.MulAdd, graph.Segment, graph.ColumnSums, graph.Tally, graph.Patch}
	for op := graph.Input; op < graph.Custom; op++ {
		assert.Equal(t, !slices.Contains(plannersOwn, op), ops[op], "%v", op)
	}
	assert.Len(t, dtypes, int(graph.Float64)+1)
	for rank := range maxRank + 1 {
		assert.True(t, ranks[rank], "rank %d", rank)
	}
	t.Logf("of %d output elements, %d are unknown or loose and %d are NaN", elements, loose, nans)
	assert.Less(t, loose, elements/20)
	assert.Less(t, nans, elements/10)
}

func TestLargeCasesStraddleEveryPowerOfTwo(t *testing.T) {
	lengths := map[int]bool{}
	for seed := range uint64(1500) {
		g := newGenerator(newRandom(seed), true)
		for _, length := range g.shape(1 + int(seed%3)) {
			lengths[length] = true
		}
	}
	for power := 4; power <= 65536; power *= 2 {
		assert.True(t, lengths[power-1] && lengths[power] && lengths[power+1], "%d", power)
	}
}

// rewriting is the oracle on a changed program.
type rewriting struct {
	oracle.Backend
	change func(n *graph.Node) *graph.Node
}

func (r rewriting) Load(p *graph.Program) (exec.Executable, error) {
	return r.Backend.Load(p.Rewrite(func(_, n *graph.Node) *graph.Node { return r.change(n) }))
}

// takeLiberties uses the freedoms that a correct device has.
func takeLiberties(n *graph.Node) *graph.Node {
	if !n.DType.IsFloat() {
		return n
	}
	switch n.Op {
	case graph.Add:
		for i, product := range n.In {
			if product.Op == graph.Mul {
				return graph.Map(graph.MulAdd, product.In[0], product.In[1], n.In[1-i])
			}
		}
	case graph.Div:
		if product := n.In[0]; product.Op == graph.Mul && n.DType.IsHalf() {
			wide := graph.Map(graph.Mul, product.In[0].Cast(graph.Float32), product.In[1].Cast(graph.Float32))
			return graph.Map(graph.Div, wide, n.In[1].Cast(graph.Float32)).Cast(n.DType)
		}
	case graph.Exp, graph.Log, graph.Tanh, graph.Sin, graph.Rsqrt:
		return graph.Map(graph.Mul, n, n.Like(1+2*formatOf(n.DType).epsilon))
	case graph.ReduceSum, graph.ReduceProd:
		x := n.In[0].Cast(graph.Widened(n.DType))
		for _, axis := range n.Attr {
			x = inPairs(n.Combiner(), x, axis)
		}
		return x.Cast(n.DType)
	case graph.MatMul:
		a, b, rank := n.In[0], n.In[1], len(n.Shape)
		all := slices.Insert(slices.Clone(n.Shape), rank-1, a.Shape[rank-1])
		spread := func(x *graph.Node, axis int) *graph.Node {
			return x.Cast(graph.Widened(n.DType)).Reshape(all.With(axis, 1)).Broadcast(all)
		}
		return inPairs(graph.Add, graph.Map(graph.Mul, spread(a, rank), spread(b, rank-2)), rank-1).Reshape(n.Shape).Cast(n.DType)
	}
	return n
}

func inPairs(op graph.Op, x *graph.Node, axis int) *graph.Node {
	for x.Shape[axis] != 1 {
		half := max((x.Shape[axis]+1)/2, 1)
		x = x.Pad(axis, 0, 2*half-x.Shape[axis], op.Identity(x.DType))
		x = graph.Map(op, x.Slice(axis, 0, half, 1), x.Slice(axis, half, half, 1))
	}
	return x
}

func TestCorrectDevicesPass(t *testing.T) {
	for _, device := range []*exec.Device{reference, exec.NewDevice("liberal", rewriting{change: takeLiberties})} {
		t.Run(device.Name(), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(500) {
				assert.NoError(t, Check(device, Generate(seed, Options{})))
			}
		})
	}
}

// withLast returns x with another last element.
func withLast(x, last *graph.Node) *graph.Node {
	positions := graph.Positions(graph.Shape{x.Size()}, 0).Reshape(x.Shape)
	return graph.Map(graph.Where, graph.Map(graph.Equal, positions, positions.Like(float64(x.Size()-1))), last, x)
}

func dropLastTerm(n *graph.Node) *graph.Node {
	return graph.Make(n.Spec(), append([]*graph.Node{withLast(n.In[0], n.In[0].Like(0))}, n.In[1:]...)...)
}

func misreadLast(n *graph.Node) *graph.Node {
	return withLast(n, n.Reshape(graph.Shape{n.Size()}).Delay(0, 1, 0).Reshape(n.Shape))
}

func onFloats(change func(*graph.Node) *graph.Node) func(*graph.Node) *graph.Node {
	return func(n *graph.Node) *graph.Node {
		if n.DType.IsFloat() {
			return change(n)
		}
		return n
	}
}

func requireCaught(t *testing.T, backend exec.Backend, seeds uint64, complaint string) {
	t.Helper()
	device := exec.NewDevice("faulty", backend)
	for seed := range seeds {
		if err := Check(device, Generate(seed, Options{})); err != nil {
			t.Logf("caught by seed %d", seed)
			require.ErrorContains(t, err, complaint)
			require.ErrorContains(t, err, "seed ")
			return
		}
	}
	t.Fatalf("%d seeds did not catch it", seeds)
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	type node = *graph.Node
	for name, fault := range map[string]struct {
		op     graph.Op
		change func(node) node
	}{
		"a sum drops a term":         {graph.ReduceSum, onFloats(dropLastTerm)},
		"a matmul drops a term":      {graph.MatMul, onFloats(dropLastTerm)},
		"a scatter drops a term":     {graph.Scatter, onFloats(dropLastTerm)},
		"a scan drops a term":        {graph.Scan, onFloats(dropLastTerm)},
		"a permute misreads once":    {graph.Permute, misreadLast},
		"a gather misreads once":     {graph.Gather, misreadLast},
		"a sort misreads once":       {graph.Sort, misreadLast},
		"a product misreads once":    {graph.ReduceProd, onFloats(misreadLast)},
		"negation loses a zero":      {graph.Neg, onFloats(func(n node) node { return graph.Map(graph.Sub, n.Like(0), n.In[0]) })},
		"division is by an inverse":  {graph.Div, onFloats(func(n node) node { return graph.Map(graph.Mul, n.In[0], graph.Map(graph.Div, n.Like(1), n.In[1])) })},
		"exp is 20 ulps off":         {graph.Exp, func(n node) node { return graph.Map(graph.Mul, n, n.Like(1+20*formatOf(n.DType).epsilon)) }},
		"less includes equal":        {graph.Less, func(n node) node { return graph.Map(graph.LessEqual, n.In...) }},
		"round takes halves upwards": {graph.Round, func(n node) node { return graph.Map(graph.Floor, graph.Map(graph.Add, n.In[0], n.Like(0.5))) }},
		"relu hides NaN": {graph.Relu, func(n node) node {
			return graph.Map(graph.Where, graph.Map(graph.Less, n.Like(0), n.In[0]), n.In[0], n.Like(0))
		}},
		"a cast and its return are dropped": {graph.Cast, onFloats(func(n node) node {
			if there := n.In[0]; there.Op == graph.Cast && there.DType.IsHalf() && there.In[0].DType == n.DType {
				return there.In[0]
			}
			return n
		})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireCaught(t, rewriting{change: func(n node) node {
				if n.Op == fault.op && n.Size() > 0 && n.In[0].Size() > 0 {
					return fault.change(n)
				}
				return n
			}}, 500, "elements wrong")
		})
	}
}

func TestOneTermMissingFromALongSumIsCaught(t *testing.T) {
	g := &generator{Rand: newRandom(1), dyadic: true}
	x := g.input(graph.Float32, graph.Shape{1 << 17})
	r := graph.Record([]*graph.Node{graph.Map(graph.Max, x, x.Like(0.0625)).Reduce(graph.ReduceSum, 0)}, 0)
	c := &Case{Program: r.Program()}
	g.complete(c, r)
	require.NoError(t, Check(exec.NewDevice("liberal", rewriting{change: takeLiberties}), c))
	require.ErrorContains(t, Check(exec.NewDevice("faulty", rewriting{change: func(n *graph.Node) *graph.Node {
		if n.Op == graph.ReduceSum {
			return dropLastTerm(n)
		}
		return n
	}}), c), "elements wrong")
}

// meddling is the oracle with a fault in how it is launched.
type meddling struct {
	oracle.Backend
	launch func(e *meddled, b *exec.Bindings) error
}

type meddled struct {
	exec.Executable
	backend  meddling
	program  *graph.Program
	first    exec.Bindings
	launches atomic.Int32
}

func (m meddling) Load(p *graph.Program) (exec.Executable, error) {
	e, err := m.Backend.Load(p)
	return &meddled{Executable: e, backend: m, program: p}, err
}

func (e *meddled) Launch(b *exec.Bindings) error {
	if e.launches.Add(1) == 1 {
		e.first = exec.Bindings{Inputs: slices.Clone(b.Inputs), Scalars: b.Scalars}
	}
	return e.backend.launch(e, b)
}

func TestFaultsInLaunchingAreCaught(t *testing.T) {
	for name, fault := range map[string]struct {
		complaint string
		launch    func(*meddled, *exec.Bindings) error
	}{
		"scalars are not rebound": {"run 1", func(e *meddled, b *exec.Bindings) error {
			return e.Executable.Launch(&exec.Bindings{Inputs: b.Inputs, Outputs: b.Outputs, Scalars: e.first.Scalars})
		}},
		"inputs are not rebound": {"run 1", func(e *meddled, b *exec.Bindings) error {
			return e.Executable.Launch(&exec.Bindings{Inputs: e.first.Inputs, Outputs: b.Outputs, Scalars: b.Scalars})
		}},
		"an input is used as scratch": {"was changed", func(e *meddled, b *exec.Bindings) error {
			if len(e.program.Overwrites) == 0 && len(b.Inputs) > 0 {
				defer clear(b.Inputs[0].Host)
			}
			return e.Executable.Launch(b)
		}},
		"an input is written before it is read": {"elements wrong", func(e *meddled, b *exec.Bindings) error {
			if err := e.Executable.Launch(b); err != nil {
				return err
			}
			return e.Executable.Launch(b)
		}},
		"the last bit varies": {"other bits", func(e *meddled, b *exec.Bindings) error {
			err := e.Executable.Launch(b)
			if n := e.program.Outputs[0]; e.launches.Load() == 3 && n.DType.IsFloat() && n.Size() > 0 {
				b.Outputs[0].Host[0] ^= 1
			}
			return err
		}},
		"it panics": {"panic", func(*meddled, *exec.Bindings) error { panic("a bug") }},
	} {
		t.Run(name, func(t *testing.T) { requireCaught(t, meddling{launch: fault.launch}, 100, fault.complaint) })
	}
}
