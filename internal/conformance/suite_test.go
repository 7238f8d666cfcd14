package conformance

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensor"
)

func defaultDevice(t *testing.T) *tensor.Device {
	device, err := tensor.DefaultDevice()
	require.NoError(t, err)
	return device
}

func oracle(t *testing.T) *tensor.Device {
	device, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	return device
}

func allCases(t *testing.T) []Case {
	cases, err := Cases()
	require.NoError(t, err)
	require.NotEmpty(t, cases)
	return cases
}

func TestOps(t *testing.T) {
	batches := slices.Collect(slices.Chunk(allCases(t), BatchSize))
	for _, device := range slices.Compact([]*tensor.Device{defaultDevice(t), oracle(t)}) {
		for _, batch := range batches {
			t.Run(fmt.Sprintf("%v/%s-%s", device, batch[0].Op, batch[len(batch)-1].Op), func(t *testing.T) {
				t.Parallel()
				// In turn, so that the second finds its kernels compiled.
				for _, mode := range []Mode{Plain, Compiled} {
					for _, err := range Run(device, mode, batch) {
						t.Errorf("%s: %v", mode, err)
					}
				}
			})
		}
	}
}

func TestTheSuiteNoticesAWrongOp(t *testing.T) {
	cases := allCases(t)
	for _, mistake := range []struct{ op, instead, complaint string }{
		{"Expm1", "Sinh", "result 0"}, {"Floor", "Trunc", "result 0"}, {"Reciprocal", "IsNaN", "it is bool"},
		{"Flatten", "Detach", "not float32[1]"}, {"Squeeze", "Max", "result 0"},
		{"Abs", "BitwiseNot", "needs integers"}, {"Neg", "Floor", "should be an error"}, {"WithGrad", "Round", "gradient 0"},
	} {
		var wrong []Case
		for _, c := range cases {
			if c.Op == mistake.op {
				c.Op = mistake.instead
				wrong = append(wrong, c)
			}
		}
		assert.Contains(t, fmt.Sprint(Run(oracle(t), Plain, wrong)), mistake.complaint, "%v", mistake)
	}
	minusZero := graph.FromFloat(tensor.Float32, 0) | 1<<31
	assert.False(t, expectation{Ulps: 8}.accepts(tensor.Float32, minusZero, 0))
}

// notInTheTable are the exported functions that return tensors but have no result to look up.
var notInTheTable = strings.Fields(`From FromReader FromStrided Scalar Fail To Named Snapshot SnapshotWithRands
	Uniform UniformOf Normal NormalOf Integers Bernoulli Categorical Permutation`)

func TestEveryOpHasACase(t *testing.T) {
	files, err := filepath.Glob("../../tensor/*.go")
	require.NoError(t, err)
	if len(files) == 0 {
		t.Skip("package tensor's source is not here")
	}
	covered := map[string]bool{}
	for _, c := range allCases(t) {
		covered[c.Op] = covered[c.Op] || !c.Refused
	}
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			f, ok := declaration.(*ast.FuncDecl)
			if ok && f.Name.IsExported() && mentionsTensor(f.Type.Results) && (f.Recv == nil || mentionsTensor(f.Recv)) {
				assert.True(t, covered[f.Name.Name] || slices.Contains(notInTheTable, f.Name.Name), "%s has no case; add one in generate/", f.Name)
			}
		}
	}
}

func mentionsTensor(fields *ast.FieldList) bool {
	if fields != nil {
		for node := range ast.Preorder(fields) {
			if name, ok := node.(*ast.Ident); ok && name.Name == "Tensor" {
				return true
			}
		}
	}
	return false
}
