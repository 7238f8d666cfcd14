package debug

import (
	"math"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/randomgraph"
)

func input(d graph.DType, values ...float64) *graph.Node {
	data := make([]byte, len(values)*d.Size())
	for i, v := range values {
		graph.Store(d, data, i, graph.FromFloat(d, v))
	}
	return graph.NewInput(d, graph.Shape{len(values)}, exec.NewBuffer(data), nil)
}

func vector(values ...float64) *graph.Node { return input(graph.Float32, values...) }

func defaultDevice(t *testing.T) *exec.Device {
	device, err := devices.Default()
	require.NoError(t, err)
	return device
}

func rehearse(t *testing.T, device *exec.Device, m Modes, output *graph.Node) error {
	r := graph.Record([]*graph.Node{output}, 0)
	plan, err := device.Plan(r.Key, r.Program)
	require.NoError(t, err)
	return m.Watch(device, plan, r.Program()).Rehearse(buffersOf(r), r.Scalars)
}

func TestTheOpThatIsBlamed(t *testing.T) {
	op, inf := graph.Map, math.Inf(1)
	x := vector(0, 1, 4, 9)
	positive, square := op(graph.Less, x.Like(0), x), graph.Shape{2, 2}
	guarded := op(graph.Where, positive, op(graph.Log, x), x)
	mask := vector(0, -inf, 0, 0)
	for name, c := range map[string]struct {
		output *graph.Node
		want   string
	}{
		"the first of a fused chain":   {op(graph.Mul, op(graph.Log, x), x).ReduceAll(graph.ReduceSum), "log float32[4] made an infinity"},
		"not one that a Where dropped": {op(graph.Sqrt, op(graph.Neg, guarded)), "sqrt float32[4] made a NaN"},
		"nor one that a view dropped":  {op(graph.Div, op(graph.Log, x).Slice(0, 1, 3, 1), vector(1, 0, 1)), "div float32[3] made an infinity"},
		"through a matmul": {graph.Make(graph.Spec{Op: graph.MatMul, Attr: []int{0}}, x.Reshape(square), op(graph.Rsqrt, x).Reshape(square)),
			"rsqrt float32[4] made an infinity"},
		"through a scan":           {op(graph.Log, x).Scan(graph.Add, 0).Slice(0, 3, 1, 1), "log float32[4] made an infinity"},
		"a sum that overflows":     {vector(3e38, 3e38).ReduceAll(graph.ReduceSum), "sum float32[1] made an infinity"},
		"a float16 that overflows": {op(graph.Neg, op(graph.Exp, input(graph.F16, 12))), "exp float16[1] made an infinity"},
		"a NaN from masks":         {op(graph.Sub, op(graph.Add, x, mask), mask), "sub float32[4] made a NaN"},
		"a NaN in the data":        {op(graph.Exp, vector(1, math.NaN())), "input float32[2] already holds a NaN"},
		"nothing if it is dropped": {guarded, ""},
		"nothing for a mask":       {op(graph.Add, x, mask), ""},
	} {
		if err := rehearse(t, defaultDevice(t), Modes{NaN: true}, c.output); c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}

func TestAGradientIsBlamedOnItsForwardLine(t *testing.T) {
	defer graph.Track()()
	x := vector(0, 1)
	y := graph.Map(graph.Sqrt, x)
	_, _, line, _ := runtime.Caller(0)
	grads, err := graph.Grad([]*graph.Node{y}, []*graph.Node{y.Like(1)}, []*graph.Node{x})
	require.NoError(t, err)
	assert.ErrorContains(t, rehearse(t, defaultDevice(t), Modes{NaN: true}, grads[0]),
		"div float32[2] made an infinity, in the gradient of graph.Map at debug_test.go:"+strconv.Itoa(line-1))
}

func TestRandomGraphsPassTheCheckAndKeepTheirInputs(t *testing.T) {
	device, blamed := defaultDevice(t), 0
	for seed := range 20 {
		c := randomgraph.Generate(uint64(seed), randomgraph.Options{})
		plan, err := device.Plan([]byte("seed "+strconv.Itoa(seed)), func() *graph.Program { return c.Program })
		require.NoError(t, err)
		args := c.Arguments[0]
		var inputs []*exec.Buffer
		for _, data := range args.Inputs {
			inputs = append(inputs, exec.CopyToNew(data, device))
		}
		if err := (Modes{NaN: true, Check: true}).Watch(device, plan, c.Program).Rehearse(inputs, args.Scalars); err != nil {
			blamed++
			assert.Regexp(t, "WEFT_DEBUG=nan: .*(made|holds) a", err.Error(), c)
		}
		for i, want := range args.Inputs {
			got := make([]byte, len(want))
			require.NoError(t, inputs[i].Read(got))
			assert.Equal(t, string(want), string(got), c)
		}
	}
	assert.Positive(t, blamed)
}

// inexact is a back end whose second result is a thousandth too large.
type inexact struct{ oracle.Backend }

type inexactExecutable struct{ exec.Executable }

func (b inexact) Load(p *graph.Program) (exec.Executable, error) {
	e, err := b.Backend.Load(p)
	return inexactExecutable{e}, err
}

func (e inexactExecutable) Launch(b *exec.Bindings) error {
	const d = graph.Float32
	err, result := e.Executable.Launch(b), b.Outputs[0].Host
	graph.Store(d, result, 1, graph.FromFloat(d, 1.001*graph.Load(d, result, 1).Float(d)))
	return err
}

func TestCheckFindsAWrongElement(t *testing.T) {
	y := graph.Map(graph.Tanh, vector(1, 2, 3)).Scan(graph.Add, 0)
	require.NoError(t, rehearse(t, defaultDevice(t), Modes{Check: true}, y))
	assert.ErrorContains(t, rehearse(t, exec.NewDevice("inexact", inexact{}), Modes{Check: true}, y),
		"inexact disagrees with the oracle, which is a bug in Weft: 1 of 3 elements wrong: element 1 is 1.727")
}

func TestCheckSkipsWhatIsTooLarge(t *testing.T) {
	r := graph.Record([]*graph.Node{vector(1).Broadcast(graph.Shape{1 << 28})}, 0)
	assert.Contains(t, uncheckable(r.Program()), "too large")
}

func TestParse(t *testing.T) {
	m, err := Parse(" NaN, check,")
	require.NoError(t, err)
	assert.Equal(t, Modes{NaN: true, Check: true}, m)
	_, err = Parse("1")
	assert.ErrorContains(t, err, `unknown word "1"`)
}
