package dump_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph/dump"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

const awkwardName = "a\"b\\\n</script><img src=x> */ &lt; /*viewer*/"

func thisLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprint("dump_test.go:", line)
}

// open skips the test if the device needs a library that is not installed.
func open(t testing.TB, name string) *tensor.Device {
	d, err := tensor.OpenDevice(name)
	if err != nil && name == "nvrtc" && os.Getenv("WEFT_TEST_NVRTC") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	return d
}

// tool finds a program, whose absence is a failure only if WEFT_TEST_VIEWER is set.
func tool(t *testing.T, names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("WEFT_TEST_VIEWER"), "%s is not on PATH", names[0])
	t.Skipf("%s is not on PATH", names[0])
	return ""
}

func read(t testing.TB, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func load(t testing.TB, folder string) *dump.Dump {
	d, err := dump.Parse([]byte(read(t, folder, dump.JSONFile)))
	require.NoError(t, err)
	return d
}

// dumpStep dumps a training step, and returns its folder and the line of its layers.
func dumpStep(t testing.TB, device string, layers int, name string) (folder, line string) {
	d, weights := open(t, device), make([]*tensor.Var, layers)
	for i := range weights {
		weights[i] = tensor.NewVar(tensor.Normal(32, 32).To(d))
	}
	step := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		var ws []*tensor.Tensor
		for _, w := range weights {
			ws = append(ws, tx.Get(w))
			x, line = x.MatMul(tx.Get(w)).Tanh().Named(name), thisLine()
		}
		loss := x.Square().Sum()
		for i, g := range tensor.Grad(loss, ws...) {
			tx.Set(weights[i], ws[i].Sub(g))
		}
		return loss
	})
	dir := t.TempDir()
	require.NoError(t, step.Dump(dir, tensor.From(slices.Repeat([]float32{8675309}, 64*32), 64, 32).To(d)))
	return filepath.Join(dir, "001"), line
}

func TestText(t *testing.T) {
	defer tensor.TrackLines()()
	x := tensor.From([]float32{1, 2, 3, 4, 5, 6}, 2, 3).To(open(t, "cpu"))
	y, line := x.Exp().Add(x.Exp()).Named("twice"), thisLine()
	dir := t.TempDir()
	require.NoError(t, tensor.Dump(dir, y))
	lines := func(file string) (found []string) {
		for text := range strings.Lines(read(t, dir, "001", file)) {
			found = append(found, strings.Join(strings.Fields(text), " "))
		}
		return found[1:]
	}
	assert.Equal(t, []string{
		"%1 float32[2,3] = exp %0 # " + line + " tensor.Exp",
		"%2 float32[2,3] = exp %0 # " + line + " tensor.Exp",
		"%3 float32[2,3] = add %1 %2 # " + line + ` tensor.Add "twice"`,
		"return %3",
	}, lines("written.txt"))
	assert.Contains(t, lines("simplified.txt"), "%2 float32[2,3] = add %1 %1 # "+line+` tensor.Add "twice"`)
	assert.Contains(t, lines("plan.txt"), "moves 48 bytes and does 12 ops")
}

func TestLinesReachThePlan(t *testing.T) {
	folder, line := dumpStep(t, "cpu", 2, "")
	d, products := load(t, folder), map[string]int{}
	for _, g := range []dump.Graph{d.Written, d.Simplified, d.Plan.Graph} {
		for i, n := range g.Nodes {
			require.NotEmpty(t, g.Origins[n.Origin].Stack, "node %d, a %s", i, n.Op)
		}
	}
	for _, l := range d.Plan.Launches {
		if main := d.Plan.Graph.Nodes[l.Main]; main.Op == "matmul" {
			products[d.Plan.Graph.Origins[main.Origin].String()]++
			maps := int(l.Ops) - 2*64*32*32 // those fused after it, a few for each of 32*32 or 64*32 results
			assert.True(t, maps >= 0 && maps <= 10*32*32 && maps%(32*32) == 0, "%v ops", l.Ops)
		}
	}
	assert.Equal(t, map[string]int{line: 2, "gradient of " + line: 3}, products)
	assert.Contains(t, read(t, folder, "plan.txt"), "a library matmul reads its operands from memory")
}

func TestLinesInsideLibraryCallsAndRecomputations(t *testing.T) {
	defer tensor.TrackLines()()
	x, dir := tensor.From([]float32{1, 2}), t.TempDir()
	var line string
	y := tensor.Recompute(func() (y *tensor.Tensor) {
		y, line = nn.GELUTanh(x), thisLine()
		return y
	})
	require.NoError(t, tensor.Dump(dir, tensor.Grad(y.Sum(), x)...))
	text := read(t, dir, "001", "written.txt")
	assert.Contains(t, text, "# gradient of "+line+" nn.GELUTanh")
	assert.NotContains(t, text, "activation.go")
}

func TestNothingIsRecordedUnlessAsked(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, tensor.Dump(dir, tensor.From([]float32{1, 2}).Exp().Named("unseen")))
	assert.NotContains(t, read(t, dir, "001", "written.txt"), "#")
}

func TestReasonsForNotFusing(t *testing.T) {
	x := tensor.From(make([]float32, 64*64), 64, 64).To(open(t, "cpu"))
	for why, y := range map[string]*tensor.Tensor{
		"they reduce different rows":     x.Sub(x.SumKeep(1)).Sum(0),
		"it is read at other positions":  x.Sub(x.SumKeep(1).T()),
		"a sort or a custom kernel":      x.Exp().ArgSort(1),
		"reads its operands from memory": x.Exp().MatMul(x),
	} {
		dir := t.TempDir()
		require.NoError(t, tensor.Dump(dir, y))
		assert.Contains(t, read(t, dir, "001", "plan.txt"), why)
	}
}

func TestFilesAreStableAndHoldNoContents(t *testing.T) {
	var folders [2]string
	for i := range folders {
		folders[i], _ = dumpStep(t, "cpu", 2, "hidden")
	}
	files, err := os.ReadDir(folders[0])
	require.NoError(t, err)
	require.Len(t, files, 8)
	for _, file := range files {
		assert.Equal(t, read(t, folders[0], file.Name()), read(t, folders[1], file.Name()), file.Name())
	}
	d := load(t, folders[0])
	d.Code = nil // which quotes this file
	data, err := json.Marshal(d)
	require.NoError(t, err)
	assert.NotRegexp(t, `8\.?675309`, string(data))
}

func TestNamesStayText(t *testing.T) {
	folder, _ := dumpStep(t, "cpu", 1, awkwardName)
	d := load(t, folder)
	assert.Contains(t, fmt.Sprint(d.Plan.Graph.Origins), awkwardName)
	for _, stage := range []string{"written", "simplified", "plan"} {
		assert.Contains(t, read(t, folder, stage+".txt"), strconv.Quote(awkwardName))
	}
	assert.Equal(t, len(d.Written.Nodes)+1, strings.Count(read(t, folder, "written.txt"), "\n"))

	d.Title = awkwardName
	dir := t.TempDir()
	_, err := d.Save(dir)
	require.NoError(t, err)
	assert.NotContains(t, read(t, dir, "index.html"), "<img")
}

func TestGraphvizDrawsNamesAsText(t *testing.T) {
	dot := tool(t, "dot")
	folder, _ := dumpStep(t, "cpu", 1, awkwardName)
	for _, stage := range []string{"written", "simplified", "plan"} {
		var warnings strings.Builder
		command := exec.Command(dot, "-Tsvg", filepath.Join(folder, stage+".dot"))
		command.Stderr = &warnings
		drawing, err := command.Output()
		require.NoError(t, err, warnings.String())
		assert.NotContains(t, warnings.String(), "syntax")
		var picture struct {
			Texts []string `xml:"g>g>text"`
		}
		require.NoError(t, xml.Unmarshal(drawing, &picture))
		assert.Contains(t, strings.Join(picture.Texts, "\n"), strconv.Quote(awkwardName))
	}
}

func TestKernelSourceHoldsNoNames(t *testing.T) {
	plain, _ := dumpStep(t, "nvrtc", 1, "")
	named, _ := dumpStep(t, "nvrtc", 1, awkwardName)
	p := load(t, named).Plan
	assert.Equal(t, load(t, plain).Plan.Sources, p.Sources)
	assert.Contains(t, p.Device, "H100")
	for _, l := range p.Launches {
		assert.Contains(t, read(t, named, fmt.Sprintf("kernel%d.cu", l.Source)), l.Name+"(")
		assert.Positive(t, l.Blocks*l.Threads)
	}
}

// On a GPU, the driver's graph is written by the first launch or, if that is past, at once.
func TestDumpDescribesWhatRuns(t *testing.T) {
	device, err := tensor.DefaultDevice()
	require.NoError(t, err)
	x, w, dir := tensor.From(make([]float32, 512*1024), 512, 1024), tensor.NewVar(tensor.From(make([]float32, 1024*1024), 1024, 1024)), t.TempDir()
	step := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		tx.Set(w, tx.Get(w).AddScalar(1))
		return x.MatMul(tx.Get(w)).Tanh().Sum(1)
	})
	before := device.Stats()
	require.NoError(t, step.Dump(dir, x))
	assert.Equal(t, before.Runs, device.Stats().Runs)
	y, err := step.Run(x)
	require.NoError(t, err)
	require.NoError(t, tensor.Eval(y))
	require.NoError(t, step.Dump(dir, x))
	assert.Equal(t, 2, strings.Count(read(t, dir, "index.html"), "view.html"))
	for _, folder := range []string{"001", "002"} {
		p := load(t, filepath.Join(dir, folder)).Plan
		if name := device.String(); name != "oracle" && name != "nvrtc" {
			assert.Len(t, p.Launches, device.Stats().Kernels-before.Kernels)
		}
		if strings.HasPrefix(device.String(), "cuda") {
			assert.Contains(t, read(t, dir, folder, "cuda-graph.dot"), "digraph")
			assert.Contains(t, read(t, dir, folder, "cuda-graph.dot"), "weft_")
		}
	}
}

func TestEnvironmentDumpsEachPlanOnce(t *testing.T) {
	if os.Getenv("WEFT_DUMP") != "" {
		for range 3 {
			require.NoError(t, tensor.Eval(tensor.From([]float32{1, 2}).Exp()))
		}
		return
	}
	run := func(dir string) string {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "WEFT_DUMP="+dir, "WEFT_DEVICE=cpu")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	dir := t.TempDir()
	run(dir)
	assert.Equal(t, 1, strings.Count(read(t, dir, "index.html"), "view.html"))
	assert.Contains(t, read(t, dir, "001", "plan.txt"), "# dump_test.go:")
	assert.Contains(t, run(filepath.Join(dir, "index.html")), "weft: WEFT_DUMP:", "a folder that cannot be made")
}

func TestMisuse(t *testing.T) {
	dir, x := t.TempDir(), tensor.From([]float32{1, 2})
	assert.ErrorContains(t, tensor.Dump(dir), "no tensors")
	assert.ErrorContains(t, tensor.Dump(dir, (*tensor.Tensor)(nil).Named("x")), "nil")
	assert.ErrorContains(t, tensor.Dump(dir, x.Reshape(3)), "Reshape")
	assert.ErrorContains(t, new(tensor.Func[int, int]).Dump(dir, 0), "not made by Compile")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "index.html"), []byte("mine"), 0o600))
	assert.ErrorContains(t, tensor.Dump(dir, x), "not an index of dumps")
	assert.Equal(t, "mine", read(t, dir, "index.html"))

	_, err := dump.Parse([]byte(`{"version": 2}`))
	assert.ErrorContains(t, err, "version 2")
	_, err = dump.Parse([]byte(`{"version": 1, "written": {"nodes": [{"in": [0]}]}}`))
	assert.ErrorContains(t, err, "node 0")
}

func FuzzParse(f *testing.F) {
	dir := f.TempDir()
	require.NoError(f, tensor.Dump(dir, tensor.From(make([]float32, 4), 2, 2).To(open(f, "cpu")).Exp()))
	f.Add([]byte(read(f, dir, "001", dump.JSONFile)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := dump.Parse(data); err == nil {
			assert.Contains(t, d.Written.Text()+d.Simplified.Dot(), "return")
			if d.Plan != nil {
				assert.Contains(t, d.Plan.Text()+d.Plan.Dot(), "digraph")
			}
		}
	})
}
