package nn_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

func newVar() *tensor.Var { return tensor.NewVar(tensor.Zeros(2)) }

func names(model any) []string { return slices.Sorted(maps.Keys(nn.State(model))) }

type block struct {
	QKVProj *tensor.Var
	LN      *tensor.Var `nn:"ln_1"`
	parent  *network
}

type network struct {
	nn.Linear
	FC1, Conv2D, LMHead, Missing *tensor.Var
	Blocks                       []*block
	Heads                        map[string]nn.Layer
	Pair                         [2]any
	hidden                       nn.RMSNorm
	Cache                        []*tensor.Var `nn:"kv,buffer"`
	Teacher                      *nn.Linear    `nn:"-"`
	Table                        *tensor.Tensor
	Samples                      [][2]float32
	Optimizer                    *optim.Optimizer
	Accumulator                  *optim.Accumulator
}

func TestStateNamesAndParameters(t *testing.T) {
	n := &network{
		Linear: nn.Linear{Weight: newVar()}, FC1: newVar(), Conv2D: newVar(), Heads: map[string]nn.Layer{"a": nn.NewEmbedding(1, 1), "none": nil},
		Pair: [2]any{3, newVar()}, hidden: *nn.NewRMSNorm(2), Cache: []*tensor.Var{newVar()}, Teacher: nn.NewLinear(1, 1),
		Table: tensor.Ones(2), Samples: make([][2]float32, 1<<21),
	}
	n.LMHead, n.Blocks = n.FC1, []*block{nil, {QKVProj: newVar(), LN: newVar(), parent: n}}
	n.Optimizer, n.Accumulator = optim.NewAdam(nn.Parameters(n), 0.1), optim.NewAccumulator(nn.Parameters(n))

	assert.Equal(t, []string{
		"blocks.1.ln_1", "blocks.1.qkv_proj", "conv2d", "fc1", "heads.a.weight", "hidden.weight", "kv.0", "lm_head", "pair.1", "weight",
	}, names(n))
	state, parameters := nn.State(n), nn.Parameters(n)
	order := []string{"weight", "fc1", "conv2d", "blocks.1.qkv_proj", "blocks.1.ln_1", "heads.a.weight", "pair.1", "hidden.weight"}
	require.Len(t, parameters, len(order))
	for i, name := range order {
		assert.Same(t, state[name], parameters[i], name)
	}

	nn.Freeze(n.Blocks[1].LN)
	assert.True(t, n.Blocks[1].LN.Frozen())
	assert.False(t, n.FC1.Frozen())
	nn.Unfreeze(n)
	assert.False(t, n.Blocks[1].LN.Frozen())
}

func TestContainersThatHoldThemselves(t *testing.T) {
	list, table := []any{newVar(), nil}, map[int]any{7: newVar()}
	list[1], table[8] = list, table
	assert.Equal(t, []string{"0"}, names(list))
	assert.Equal(t, []string{"7"}, names(table))
}

func TestModelsThatCannotBeRead(t *testing.T) {
	type node struct{ Links []*node }
	clique := make([]*node, 30)
	for i := range clique {
		clique[i] = &node{clique[:i]}
	}
	for want, model := range map[string]any{
		"is nil": (*nn.Linear)(nil),
		`two Vars are named "a"`: struct {
			A *tensor.Var
			B *tensor.Var `nn:"a"`
		}{newVar(), newVar()},
		`the option "bufer"`: struct {
			A *tensor.Var `nn:",bufer"`
		}{},
		"too many values": clique,
	} {
		assert.ErrorContains(t, optim.NewSGD(nn.Parameters(model), 0.1).Err(), want)
	}
}
