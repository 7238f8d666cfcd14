// Faults is a cut-down copy of examples/mlp with four mistakes, of which -fault turns
// one on. docs/debugging.md traces each to its line.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

const hidden, classes, batchSize, steps = 64, 2, 128, 8

var fault = flag.String("fault", "none", "the mistake to make: nan, batch, copy, shape or none")

// MLP is the model.
type MLP struct{ FC1, FC2, FC3 *nn.Linear }

// Forward returns a score for each class.
func (m *MLP) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	x = m.FC1.Forward(tx, centre(x)).ReLU()
	x = m.FC2.Forward(tx, x).ReLU()
	return m.FC3.Forward(tx, x)
}

func centre(x *tensor.Tensor) *tensor.Tensor {
	if *fault == "shape" {
		return x.Sub(x.Mean(1)) // shape: the means of the rows do not line up with the columns
	}
	return x.Sub(x.Mean(0))
}

func divergence(scores, labels *tensor.Tensor) *tensor.Tensor {
	if *fault != "nan" {
		return nn.CrossEntropy(scores, labels)
	}
	wanted := labels.ExpandDims(1).Equal(tensor.Arange(classes)).Cast(tensor.Float32)
	logWanted := wanted.Log() // nan: every wrong class has a probability of zero
	return wanted.Mul(logWanted.Sub(scores.LogSoftmax(1))).Sum(1).Mean()
}

// Batch is some points, and for each whether its coordinates have the same sign.
type Batch struct{ X, Labels *tensor.Tensor }

func draw(n int) Batch {
	x := tensor.Normal(n, 2)
	return Batch{x, x.Prod(1).GreaterScalar(0).Cast(tensor.Int64)}
}

func train() error {
	model := &MLP{nn.NewLinear(2, hidden), nn.NewLinear(hidden, hidden), nn.NewLinear(hidden, classes)}
	opt := optim.NewAdamW(nn.Parameters(model), 5e-3)
	seen := tensor.NewVar(tensor.Zeros(1<<22, 2))
	step := tensor.Compile(func(tx *tensor.Tx, b Batch) *tensor.Tensor {
		if *fault == "copy" {
			tx.Set(seen, tensor.Concat(0, b.X, tx.Get(seen).Slice(0, 0, -batchSize))) // copy: moves all the points, to add a few
		}
		loss := divergence(model.Forward(tx, b.X), b.Labels)
		opt.Minimize(tx, loss)
		return loss
	})
	for i := range steps {
		size := batchSize
		if *fault == "batch" {
			size += i
		}
		loss, err := step.Run(draw(size)) // batch: each new size is traced and compiled
		if err != nil {
			return err
		}
		fmt.Printf("step %d  loss %.4f\n", i+1, loss)
	}
	return nil
}

func main() {
	if flag.Parse(); flag.NArg() > 0 || !slices.Contains([]string{"nan", "batch", "copy", "shape", "none"}, *fault) {
		flag.Usage()
		os.Exit(2)
	}
	if err := train(); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}
