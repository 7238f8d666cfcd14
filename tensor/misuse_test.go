package tensor_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensor"
)

var errEarlierOp = errors.New("an earlier op failed")

// everyOp lists the functions and methods that make tensors.
func everyOp() map[string]reflect.Value {
	ops := map[string]reflect.Value{}
	for name, f := range map[string]any{
		"Zeros": tensor.Zeros, "Ones": tensor.Ones, "Full": tensor.Full, "ZerosLike": tensor.ZerosLike, "OnesLike": tensor.OnesLike,
		"FullLike": tensor.FullLike, "Arange": tensor.Arange, "ArangeStep": tensor.ArangeStep, "Linspace": tensor.Linspace,
		"Eye": tensor.Eye, "EyeOffset": tensor.EyeOffset, "Meshgrid": tensor.Meshgrid, "Where": tensor.Where, "Broadcast": tensor.Broadcast,
		"Concat": tensor.Concat, "Stack": tensor.Stack, "Einsum": tensor.Einsum, "TensorDot": tensor.TensorDot,
		"Uniform": tensor.Uniform, "UniformOf": tensor.UniformOf, "Normal": tensor.Normal, "NormalOf": tensor.NormalOf,
		"Integers": tensor.Integers, "Bernoulli": tensor.Bernoulli, "Categorical": tensor.Categorical, "Permutation": tensor.Permutation,
	} {
		ops[name] = reflect.ValueOf(f)
	}
	for m := range reflect.TypeFor[*tensor.Tensor]().Methods() {
		if m.Type.NumOut() > 0 && strings.HasSuffix(m.Type.Out(0).String(), "*tensor.Tensor") && m.Name != "To" && m.Name != "WithGrad" {
			ops[m.Name] = m.Func
		}
	}
	return ops
}

// careless makes arguments, of which many are unreasonable.
type careless struct {
	*rand.Rand
	oracle *tensor.Device
	huge   bool // whether tensors may be too large to compute
	given  []*tensor.Tensor
}

func pickOne[T any](c *careless, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *careless) length() int {
	if c.IntN(5) > 0 {
		return c.IntN(5) - 1
	}
	return pickOne(c, -3, -2, 7, 33, math.MaxInt32, graph.MaxElements, math.MaxInt/2+1, math.MaxInt, math.MinInt, -math.MaxInt)
}

func (c *careless) setting() []int {
	return []int{c.length(), c.length()}[:pickOne(c, 0, 0, 0, 1, 2)]
}

func (c *careless) tensor() *tensor.Tensor {
	d := tensor.DType(c.IntN(int(tensor.Float64) + 1))
	switch c.IntN(16) {
	case 0:
		return pickOne(c, nil, new(tensor.Tensor), tensor.Fail("Earlier", errEarlierOp))
	case 1, 2:
		return pickOne(c, tensor.Scalar(2), tensor.Scalar(-300), tensor.Scalar(0.5), tensor.Scalar(true), tensor.Scalar(uint64(math.MaxUint64)))
	case 3:
		if c.huge {
			return tensor.Full(d, 1, pickOne(c, []int{graph.MaxElements}, []int{graph.MaxElements, 1}, []int{0, graph.MaxElements}, []int{2, graph.MaxElements / 2})...)
		}
	case 4:
		return tensor.Full(d, 1, slices.Repeat([]int{1}, graph.MaxRank)...).To(c.oracle)
	}
	shape := pickOne(c, nil, []int{0}, []int{1}, []int{2}, []int{3}, []int{2, 2}, []int{2, 3}, []int{1, 2}, []int{2, 0}, []int{0, 2}, []int{2, 1, 2})
	return tensor.Arange(graph.Shape(shape).Size()).Reshape(shape...).Cast(d).To(c.oracle)
}

func (c *careless) argument(of reflect.Type) any {
	switch reflect.Zero(of).Interface().(type) {
	case *tensor.Tensor:
		c.given = append(c.given, c.tensor())
		return c.given[len(c.given)-1]
	case int:
		return c.length()
	case int64:
		return int64(c.length())
	case []int:
		return []int{c.length(), c.length()}[:c.IntN(3)]
	case tensor.ConvConfig:
		return tensor.ConvConfig{Stride: c.setting(), Padding: c.setting(), Dilation: c.setting(), OutputPadding: c.setting(), Groups: c.length(), Same: c.IntN(8) == 0}
	case tensor.PoolConfig:
		return tensor.PoolConfig{Size: []int{c.length()}, Stride: c.setting(), Padding: c.setting(), Dilation: c.setting(), Ceil: c.IntN(2) == 0}
	case float64:
		return pickOne(c, 0, 1, -1, 2, 0.5, 300, 1e19, -1e300, math.Inf(1), math.Inf(-1), math.NaN())
	case tensor.DType:
		return tensor.DType(c.IntN(int(tensor.Float64) + 3))
	}
	return pickOne(c, "", "ij", "xy", "ii", "i,i", "i,j", "ij,jk", "...,...", "i...->...", "...i,...i->", "i->ii", "..", "é", "->->", ",,")
}

// call returns the results of op, and a description of the call.
func (c *careless) call(t *testing.T, op reflect.Value) (results []*tensor.Tensor, described string) {
	signature, count := op.Type(), op.Type().NumIn()
	if c.given = nil; signature.IsVariadic() {
		count += c.IntN(4) - 1
	}
	var arguments []reflect.Value
	for i := range count {
		of := signature.In(min(i, signature.NumIn()-1))
		if signature.IsVariadic() && i >= signature.NumIn()-1 {
			of = of.Elem()
		}
		v := c.argument(of)
		arguments = append(arguments, reflect.ValueOf(v))
		if x, ok := v.(*tensor.Tensor); ok {
			v = fmt.Sprint(x.DType(), x.Shape())
		}
		described += fmt.Sprint(v, "; ")
	}
	require.NotPanics(t, func() {
		for _, out := range op.Call(arguments) {
			if several, ok := out.Interface().([]*tensor.Tensor); ok {
				results = append(results, several...)
			} else {
				results = append(results, out.Interface().(*tensor.Tensor))
			}
		}
	}, described)
	return results, described
}

// Whatever an op is given, it returns an error in its own name or a graph that can be run and differentiated.
func TestOpsSurviveCarelessArguments(t *testing.T) {
	oracle, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	computesAtOnce := []string{"Select", "RepeatEach", "Nonzero", "Unique", "UniqueAll"}
	for name, op := range everyOp() {
		t.Run(name, func(t *testing.T) {
			c := &careless{Rand: rand.New(rand.NewPCG(1, 2)), oracle: oracle}
			for round := range 60 * op.Type().NumIn() {
				c.huge = round%3 == 0 && !slices.Contains(computesAtOnce, name)
				results, described := c.call(t, op)
				bad := slices.IndexFunc(c.given, func(x *tensor.Tensor) bool { return x.Err() != nil })
				require.True(t, bad < 0 || len(results) > 0, described)
				for _, y := range results[:min(len(results), 4)] {
					switch err := y.Err(); {
					case bad >= 0:
						require.Error(t, err, described)
						require.ErrorIs(t, err, errors.Unwrap(c.given[bad].Err()), described)
					case err != nil:
						require.Regexp(t, `: `+name+`[(:]`, err.Error(), described)
					default:
						c.exercise(t, y, described)
					}
				}
			}
		})
	}
}

func (c *careless) exercise(t *testing.T, y *tensor.Tensor, described string) {
	require.NoError(t, graph.Shape(y.Shape()).Validate(), described)
	all := []*tensor.Tensor{y}
	for _, x := range c.given {
		if x.DType().IsFloat() && y.DType().IsFloat() {
			all = append(all, tensor.Grad(y.Sum(), x)[0])
			require.Equal(t, x.Shape(), all[len(all)-1].Shape(), described)
		}
	}
	large := func(x *tensor.Tensor) bool { return x.Size() > 1000 || slices.Max(append(x.Shape(), 0)) > 1000 }
	if slices.ContainsFunc(c.given, large) || large(y) {
		return
	}
	for _, x := range all {
		if err := tensor.Eval(x.To(c.oracle)); err != nil {
			require.ErrorIs(t, err, tensor.ErrIndex, described)
		}
	}
}
