package ze

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/randomgraph"
	"github.com/weft/weft/test/intel"
)

// operands returns every pair of some edge cases, and then random pairs of several kinds.
func operands() (xs, ys []float64) {
	var edges []float64
	for _, v := range []float64{
		0, 1, 2, 3, 0.5, 1.5, 2.5, 0.1, 6, 127, 128, 255.5, 709, 710, 745, 746, 1 << 31, 1<<52 - 0.5, 1<<53 - 1, 1 << 63, 1 << 64, 1e22,
		math.Pi, math.Pi / 2, math.Nextafter(1, 0), math.Nextafter(1, 2), 0x1p-1022, 0x1p-149, 0x1p-150, 0x1.ffffffp127,
		math.SmallestNonzeroFloat64, math.MaxFloat64, math.Inf(1), math.NaN(),
	} {
		edges = append(edges, v, -v)
	}
	for _, x := range edges {
		for _, y := range edges {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		anything := func() float64 { return math.Float64frombits(random.Uint64()) }
		moderate := func() float64 { return math.Ldexp(random.NormFloat64(), random.IntN(16)-8) }
		tiny, x := func() float64 { return math.Ldexp(random.NormFloat64(), -1020-random.IntN(50)) }, moderate()
		xs = append(xs, anything(), moderate(), tiny(), tiny(), x)
		ys = append(ys, anything(), moderate(), moderate(), tiny(), -math.Float64frombits(math.Float64bits(x)+random.Uint64N(1<<random.IntN(54))))
	}
	return xs, ys
}

func TestACardWithoutFloat64WorksItOut(t *testing.T) {
	noLeak(t)
	intel.Set(t, "device_id", 0x56a0)
	intel.Set(t, "float64", 0) // so the stand-in refuses a module that has any
	xs, ys := operands()
	x, y := graph.NewInput(graph.Float64, graph.Shape{len(xs)}, "x", nil), graph.NewInput(graph.Float64, graph.Shape{len(xs)}, "y", nil)
	var outputs []*graph.Node
	for _, op := range []graph.Op{
		graph.Add, graph.Sub, graph.Mul, graph.Div, graph.Mod, graph.Pow, graph.Max, graph.Min, graph.Atan2, graph.Less, graph.LessEqual, graph.Equal,
	} {
		outputs = append(outputs, graph.Map(op, x, y))
	}
	for _, op := range []graph.Op{
		graph.Neg, graph.Abs, graph.Relu, graph.Floor, graph.Round, graph.Sqrt, graph.Rsqrt,
		graph.Exp, graph.Expm1, graph.Log, graph.Log1p, graph.Sin, graph.Cos, graph.Tanh, graph.Erf,
	} {
		outputs = append(outputs, graph.Map(op, x))
	}
	bits := graph.Make(graph.Spec{Op: graph.Bitcast, DType: graph.Int64}, x)
	for _, d := range []graph.DType{graph.Bool, graph.Int8, graph.Uint8, graph.Int32, graph.Int64, graph.Uint64, graph.F16, graph.Float32} {
		outputs = append(outputs, x.Cast(d), x.Cast(d).Cast(graph.Float64), bits.Cast(d).Cast(graph.Float64))
	}
	p := graph.Record(outputs, 0).Program()

	backend, err := Open(0)
	require.NoError(t, err)
	device := exec.NewDevice("ze", backend)
	plan, err := device.Plan(nil, func() *graph.Program { return p })
	require.NoError(t, err)
	var args randomgraph.Arguments
	var inputs []*exec.Buffer
	for _, values := range [][]float64{xs, ys} {
		data, _ := binary.Append(nil, binary.NativeEndian, values)
		args.Inputs, inputs = append(args.Inputs, data), append(inputs, exec.NewBuffer(data))
	}
	results, err := plan.Run(inputs, nil, nil)
	require.NoError(t, err)
	got := make([][]byte, len(results))
	for i, b := range results {
		got[i] = make([]byte, p.Outputs[i].Bytes())
		require.NoError(t, b.Read(got[i]))
	}
	wrong, how := randomgraph.FirstWrong(p, args, got)
	assert.Empty(t, how, "%v", wrong)
	for _, b := range slices.Concat(inputs, results) {
		b.Free()
	}
	assert.NoError(t, device.Close())
}
