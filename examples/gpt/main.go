// Gpt trains a small GPT to continue a text file, character by character, and prints a sample.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/weft/weft/examples/internal/output"
	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

type options struct {
	data, checkpoint, plot, prompt, precision string
	model                                     transformer.Config
	sampler                                   nn.Sampler
	steps, every, batch, sample               int
	rate                                      float64
	seed                                      uint64
}

var precisions = map[string]tensor.DType{"float32": tensor.Float32, "bf16": tensor.BF16, "f16": tensor.F16}

const maxBatchCharacters = 1 << 26

func parse(args []string) (o options, err error) {
	f := flag.NewFlagSet("gpt", flag.ExitOnError)
	f.StringVar(&o.data, "data", "", "the text `file` to learn, in UTF-8 or UTF-16; its last tenth is held out")
	f.StringVar(&o.checkpoint, "checkpoint", "", "save to this `file` at each report and at Ctrl-C, and resume from it if it exists")
	f.StringVar(&o.plot, "plot", "", "draw the losses in this SVG `file` at each report")
	f.IntVar(&o.steps, "steps", 2000, "train up to this step; with 0, only sample")
	f.IntVar(&o.every, "every", 100, "steps between reports")
	f.IntVar(&o.batch, "batch", 16, "sequences in a step")
	f.Float64Var(&o.rate, "lr", 2e-3, "the highest learning rate")
	f.StringVar(&o.precision, "precision", "float32", "compute in float32, bf16 or f16; the weights stay float32")
	f.IntVar(&o.model.Layers, "layers", 4, "transformer blocks")
	f.IntVar(&o.model.Width, "width", 128, "the size of each character's vector")
	f.IntVar(&o.model.Heads, "heads", 4, "attention heads")
	f.IntVar(&o.model.Length, "length", 64, "characters of context")
	f.Float64Var(&o.model.Dropout, "dropout", 0, "the share of activations to drop in training")
	f.IntVar(&o.sample, "sample", 500, "characters to generate at the end")
	f.StringVar(&o.prompt, "prompt", "", "the `text` that the sample continues (default: the file's first character)")
	f.Float64Var(&o.sampler.Temperature, "temperature", 0.8, "of the sample; 0 always picks the likeliest character")
	f.Uint64Var(&o.seed, "seed", 0, "seed of the weights, the batches and the sample")
	err = f.Parse(args)
	o.model.Hidden = 4 * o.model.Width
	switch _, known := precisions[o.precision]; {
	case o.data != "" && f.NArg() > 0:
		err = fmt.Errorf("%q is not a flag; put a prompt, or a path with spaces, in quotes", f.Arg(0))
	case o.data == "":
		err = errors.New("name a text file with -data FILE; -help lists the other flags")
	case !known:
		err = fmt.Errorf("-precision is float32, bf16 or f16, not %q", o.precision)
	case min(o.every, o.batch, o.model.Length) < 1:
		err = errors.New("-every, -batch and -length must be above 0")
	case o.batch > maxBatchCharacters/o.model.Length:
		err = fmt.Errorf("-batch times -length can be at most %d", maxBatchCharacters)
	case min(o.steps, o.sample) < 0 || !(o.sampler.Temperature >= 0 && o.sampler.Temperature <= math.MaxFloat32):
		err = errors.New("-steps, -sample and -temperature must be finite, and 0 or more")
	}
	return o, err
}

func (o options) checkOutputs() error {
	data, checkpoint, plot := output.File{Flag: "-data", Path: o.data}, output.File{Flag: "-checkpoint", Path: o.checkpoint}, output.File{Flag: "-plot", Path: o.plot}
	if o.steps == 0 { // the checkpoint is only read
		return cmp.Or(output.Check(data, plot), output.Check(checkpoint, plot))
	}
	return output.Check(data, checkpoint, plot)
}

func run(ctx context.Context, out io.Writer, args ...string) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	if err := o.checkOutputs(); err != nil {
		return err
	}
	text, err := readCorpus(o.data, o.model.Length)
	if err != nil {
		return err
	}
	if o.prompt == "" {
		o.prompt = text.decode(text.train[:1])
	}
	prompt, err := text.encode(o.prompt)
	if err != nil {
		return fmt.Errorf("-prompt: %w", err)
	}
	device, err := tensor.DefaultDevice()
	if err != nil {
		return err
	}
	tensor.Seed(o.seed)
	o.model.Vocabulary = len(text.alphabet)
	model, err := transformer.New(o.model, tensor.Float32)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "%d characters of %d kinds, on %s\n", len(text.train)+len(text.validation), len(text.alphabet), device.Describe())
	if err := newTrainer(model, text, o).train(ctx, out); err != nil || o.sample == 0 {
		return err
	}

	tensor.Seed(o.seed)
	tokens, err := generate(model, o.sampler, prompt, o.sample)
	if err == nil {
		_, err = fmt.Fprintf(out, "\n%s\n", text.decode(tokens))
	}
	return err
}

func main() {
	if err := run(context.Background(), os.Stdout, os.Args[1:]...); err != nil {
		fmt.Fprintln(os.Stderr, "gpt:", err)
		os.Exit(1)
	}
}
