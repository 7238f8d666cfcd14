// Cnn trains a small convolutional network on MNIST's digits.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/weft/weft/examples/internal/mnist"
	"github.com/weft/weft/examples/internal/output"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

const batchSize = 64

// newModel's weights are saved as 0.weight, 0.bias, 3.weight and so on, as in PyTorch.
func newModel() nn.Sequential {
	same, relu, pool := tensor.ConvConfig{Same: true}, nn.Activation(nn.ReLU), nn.MaxPool2d{Size: []int{2}}
	return nn.Sequential{
		nn.NewConv2d(1, 32, 3, 3, same), relu, pool, // to [batch, 32, 14, 14]
		nn.NewConv2d(32, 64, 3, 3, same), relu, pool, // to [batch, 64, 7, 7]
		nn.Flatten{}, nn.Dropout{P: 0.25},
		nn.NewLinear(64*7*7, 128), relu,
		nn.NewLinear(128, 10),
	}
}

func train(out io.Writer, model nn.Sequential, digits mnist.Digits, o options) error {
	loader := nn.NewLoader(digits, batchSize, o.seed)
	opt := optim.NewAdamW(nn.Parameters(model), 3e-3, optim.Scheduled(optim.Cosine(o.epochs*loader.Len(), 0)))
	step := tensor.Compile(func(tx *tensor.Tx, b mnist.Digits) *tensor.Tensor {
		tx.SetTraining(true)
		loss := nn.CrossEntropy(model.Forward(tx, b.X), b.Labels)
		opt.Minimize(tx, loss)
		return loss
	})
	for epoch := 1; epoch <= o.epochs; epoch++ {
		var loss *tensor.Tensor
		var err error
		for batch := range loader.Epoch(epoch) {
			if loss, err = step.Run(batch); err != nil {
				return err
			}
		}
		last, err := tensor.Item[float32](loss)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "epoch %d/%d  loss %.4f\n", epoch, o.epochs, last)
	}
	return nil
}

// accuracy goes a batch at a time, since a whole set's activations would take much memory.
func accuracy(model nn.Sequential, digits mnist.Digits) (float64, error) {
	count := tensor.Compile(func(tx *tensor.Tx, b mnist.Digits) *tensor.Tensor {
		return model.Forward(tx, b.X).ArgMax(-1).Equal(b.Labels).Sum()
	})
	right := tensor.Scalar(0)
	for i := 0; i < digits.X.Dim(0); i += batchSize {
		n, err := count.Run(mnist.Digits{X: digits.X.Slice(0, i, i+batchSize), Labels: digits.Labels.Slice(0, i, i+batchSize)})
		if err != nil {
			return 0, err
		}
		right = right.Add(n)
	}
	total, err := tensor.Item[float64](right.Cast(tensor.Float64))
	return total / float64(digits.X.Dim(0)), err
}

func run(out io.Writer, o options) error {
	if err := output.Check(output.File{}, output.File{Flag: "-save", Path: o.save}); err != nil {
		return err
	}
	device, err := tensor.DefaultDevice()
	if err != nil {
		return err
	}
	training, test, err := mnist.Load(o.data, 1, 28, 28)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "MNIST: %d examples to train on and %d to test with, on %s\n", training.X.Dim(0), test.X.Dim(0), device.Describe())

	tensor.Seed(o.seed)
	model := newModel()
	err = train(out, model, training, o)
	if err == nil && o.save != "" {
		err = tensorio.SaveWeights(o.save, nn.State(model))
	}
	if err != nil {
		return err
	}
	share, err := accuracy(model, test)
	if err == nil {
		_, err = fmt.Fprintf(out, "test accuracy: %.2f%%\n", 100*share)
	}
	return err
}

type options struct {
	data, save string
	epochs     int
	seed       uint64
}

func main() {
	var o options
	flag.StringVar(&o.data, "data", "", "the `folder` with MNIST's IDX files, gzipped or not (required); with only the t10k files, their last fifth is the test set")
	flag.StringVar(&o.save, "save", "", "write the trained weights to this safetensors `file`")
	flag.IntVar(&o.epochs, "epochs", 3, "passes over the training data")
	flag.Uint64Var(&o.seed, "seed", 0, "seed of the weights, the dropout and the order of the batches")
	flag.Parse()
	if flag.NArg() > 0 || o.data == "" || o.epochs < 1 {
		fmt.Fprintln(os.Stderr, "cnn: it needs -data FOLDER and at least one epoch, and takes only flags")
		flag.Usage()
		os.Exit(2)
	}
	if err := run(os.Stdout, o); err != nil {
		fmt.Fprintln(os.Stderr, "cnn:", err)
		os.Exit(1)
	}
}
