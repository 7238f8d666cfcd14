// Mlp trains a multi-layer perceptron to tell three spirals apart or, with -data, MNIST's digits.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/weft/weft/examples/internal/output"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// MLP is the model. Its weights are saved as fc1.weight, fc1.bias and so on, as in PyTorch.
type MLP struct{ FC1, FC2, FC3 *nn.Linear }

func newMLP(in, hidden, classes int) *MLP {
	return &MLP{nn.NewLinear(in, hidden), nn.NewLinear(hidden, hidden), nn.NewLinear(hidden, classes)}
}

// Forward returns a score for each class.
func (m *MLP) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	x = m.FC1.Forward(tx, x).ReLU()
	x = m.FC2.Forward(tx, x).ReLU()
	return m.FC3.Forward(tx, x)
}

// Batch is some examples and their classes.
type Batch struct{ X, Labels *tensor.Tensor }

// compileStep fuses the forward pass, the gradients and the update. On a GPU they are one launch.
func compileStep(model *MLP, opt *optim.Optimizer) *tensor.Func[Batch, *tensor.Tensor] {
	return tensor.Compile(func(tx *tensor.Tx, b Batch) *tensor.Tensor {
		loss := nn.CrossEntropy(model.Forward(tx, b.X), b.Labels)
		opt.Minimize(tx, loss)
		return loss
	})
}

func train(out io.Writer, model *MLP, task task, o options) error {
	opt := optim.NewAdamW(nn.Parameters(model), task.learningRate)
	step := compileStep(model, opt)
	loader := nn.NewLoader(task.train, 128, o.seed)

	checkpoint := tensorio.Checkpoint{Model: nn.State(model), Optimizer: opt.State()}
	done, err := resume(checkpoint, o.checkpoint)
	if err != nil {
		return err
	}
	for epoch := done + 1; epoch <= o.epochs; epoch++ {
		var loss *tensor.Tensor
		for batch := range loader.Epoch(epoch) {
			if loss, err = step.Run(batch); err != nil {
				return err
			}
		}
		last, err := tensor.Item[float32](loss) // only reading waits for the device
		if err == nil && o.checkpoint != "" {
			err = checkpoint.Save(o.checkpoint, map[string]string{"epoch": strconv.Itoa(epoch)})
		}
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "epoch %2d/%d  loss %.4f\n", epoch, o.epochs, last)
	}
	return nil
}

// resume loads a checkpoint, if there is one, and returns how many epochs it had done.
func resume(checkpoint tensorio.Checkpoint, path string) (int, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	metadata, err := checkpoint.Load(path)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(metadata["epoch"])
}

func predict(model *MLP, x *tensor.Tensor) (*tensor.Tensor, error) {
	return tensor.Run(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return model.Forward(tx, x).ArgMax(-1) }, x)
}

func run(out io.Writer, o options) error {
	save, picture := output.File{Flag: "-save", Path: o.save}, output.File{Flag: "-png", Path: o.png}
	if err := output.Check(output.File{Flag: "-checkpoint", Path: o.checkpoint}, save, picture); err != nil {
		return err
	}
	device, err := tensor.DefaultDevice()
	if err != nil {
		return err
	}
	tensor.Seed(o.seed)
	task, err := loadTask(o)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "%s: %d examples, on %s\n", task.name, task.train.X.Dim(0), device.Describe())

	model := newMLP(task.train.X.Dim(1), task.hidden, task.classes)
	if o.load != "" {
		err = tensorio.LoadWeights(o.load, nn.State(model))
	}
	if err == nil {
		err = train(out, model, task, o)
	}
	if err == nil && o.save != "" {
		err = tensorio.SaveWeights(o.save, nn.State(model))
	}
	if err == nil && o.png != "" {
		err = plot(o.png, model, task.test)
	}
	if err != nil {
		return err
	}

	predicted, err := predict(model, task.test.X)
	if err != nil {
		return err
	}
	accuracy, err := tensor.Item[float32](predicted.Equal(task.test.Labels).Mean())
	if err == nil {
		_, err = fmt.Fprintf(out, "test accuracy: %.1f%%\n", 100*accuracy)
	}
	return err
}

type options struct {
	data, png, save, load, checkpoint string
	epochs                            int
	seed                              uint64
}

func main() {
	var o options
	flag.StringVar(&o.data, "data", "", "train on MNIST's IDX files, gzipped or not, in this `folder`")
	flag.StringVar(&o.png, "png", "", "draw the spirals' decision boundary in this `file`")
	flag.StringVar(&o.save, "save", "", "write the trained weights to this safetensors `file`")
	flag.StringVar(&o.load, "load", "", "start from the weights in this `file`; with -epochs 0, only score them")
	flag.StringVar(&o.checkpoint, "checkpoint", "", "save to this `file` after each epoch, and resume from it if it exists")
	flag.IntVar(&o.epochs, "epochs", 10, "passes over the training data")
	flag.Uint64Var(&o.seed, "seed", 0, "seed of the weights, the spirals and the order of the batches")
	flag.Parse()
	if flag.NArg() > 0 || o.epochs < 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(os.Stdout, o); err != nil {
		fmt.Fprintln(os.Stderr, "mlp:", err)
		os.Exit(1)
	}
}
