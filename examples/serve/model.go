package main

import (
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// MLP is the model that examples/mlp saves.
type MLP struct{ FC1, FC2, FC3 *nn.Linear }

func (m *MLP) probabilities(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	for _, hidden := range []*nn.Linear{m.FC1, m.FC2} {
		x = hidden.Forward(tx, x).ReLU()
	}
	return m.FC3.Forward(tx, x).Softmax(-1)
}

// classifier is safe for concurrent use, as all of Weft is.
type classifier struct {
	path              string
	mlp               *MLP
	features, classes int
	forward           *tensor.Func[*tensor.Tensor, *tensor.Tensor]
}

// openClassifier takes the sizes of the layers from a file of weights.
func openClassifier(path string) (*classifier, error) {
	weights, err := readWeights(path)
	if err != nil {
		return nil, err
	}
	first, last := weights["fc1.weight"], weights["fc3.weight"]
	if first.Rank() != 2 || last.Rank() != 2 {
		return nil, fmt.Errorf("%s lacks the matrix fc1.weight or fc3.weight; examples/mlp -save writes a file that has them", path)
	}
	c, hidden := &classifier{path: path, features: first.Dim(1), classes: last.Dim(0)}, first.Dim(0)
	c.mlp = &MLP{nn.NewLinear(c.features, hidden), nn.NewLinear(hidden, hidden), nn.NewLinear(hidden, c.classes)}
	c.forward = tensor.Compile(c.mlp.probabilities)
	return c, tensorio.Assign(nn.State(c.mlp), weights)
}

// reload swaps all the weights in one step, so a batch sees the old ones or the new. A bad file changes nothing.
func (c *classifier) reload() error {
	weights, err := readWeights(c.path)
	if err != nil {
		return err
	}
	return tensorio.Assign(nn.State(c.mlp), weights)
}

// readWeights refuses what would fail every request, such as the result of training that diverged.
func readWeights(path string) (map[string]*tensor.Tensor, error) {
	weights, _, err := tensorio.ReadSafetensors(path)
	if err != nil {
		return nil, err
	}
	for name, w := range weights {
		switch finite, err := tensor.Item[bool](w.Cast(tensor.Float32).IsFinite().All()); {
		case err != nil:
			return nil, err
		case !finite || w.Size() == 0:
			return nil, fmt.Errorf("%s: %s is empty, or holds a NaN or an infinity", path, name)
		}
	}
	return weights, nil
}

// classify returns each row's probabilities. It pads the batch to a power of two, so that few sizes are compiled.
func (c *classifier) classify(ctx context.Context, rows [][]float32) ([][]float32, error) {
	padded := 1 << bits.Len(uint(len(rows)-1))
	x := make([]float32, padded*c.features)
	for i, row := range rows {
		copy(x[i*c.features:], row)
	}
	y, err := c.forward.Run(tensor.From(x, padded, c.features))
	if err == nil {
		err = tensor.Wait(ctx, y)
	}
	if err != nil {
		return nil, err
	}
	all, err := tensor.Read[float32](y)
	if err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(all[:len(rows)*c.classes], c.classes)), nil
}

// warm compiles every batch size up to most, so that no request waits for a compiler.
func (c *classifier) warm(ctx context.Context, most int) error {
	for size := 1; size < 2*most; size *= 2 {
		if _, err := c.classify(ctx, make([][]float32, size)); err != nil {
			return err
		}
	}
	return nil
}
