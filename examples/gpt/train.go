package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// scoredBatches is how many batches, the same each time, a reported loss is the mean of.
const scoredBatches = 8

// report is the losses, in nats per character, after a step.
type report struct {
	Step              int
	Train, Validation float64
}

type trainer struct {
	options
	text        *corpus
	opt         *optim.Optimizer
	step, score *tensor.Func[*tensor.Tensor, *tensor.Tensor]
	state       tensorio.Checkpoint
	history     []report
}

func newTrainer(model *transformer.Model, text *corpus, o options) *trainer {
	parameters, precision, warmup := nn.Parameters(model), precisions[o.precision], max(o.steps/20, 1)
	schedule := optim.Warmup(warmup, optim.Cosine(max(o.steps-warmup, 1), 0.1))
	opt, scaler := optim.NewAdamW(parameters, o.rate, optim.Betas(0.9, 0.99), optim.Scheduled(schedule)), optim.NewScaler()
	lossOf := func(tx *tensor.Tx, rows *tensor.Tensor) *tensor.Tensor {
		tx.SetPrecision(precision)
		return nn.CrossEntropy(model.Forward(tx, rows.Slice(1, 0, -1)), rows.Slice(1, 1, tensor.End))
	}
	step := tensor.Compile(func(tx *tensor.Tx, rows *tensor.Tensor) *tensor.Tensor {
		tx.SetTraining(true)
		loss := lossOf(tx, rows)
		if precision == tensor.F16 {
			scaler.Minimize(tx, opt, loss)
		} else {
			opt.Minimize(tx, loss)
		}
		return loss
	})
	state := tensorio.Checkpoint{Model: nn.State(model), Optimizer: opt.State()}
	maps.Copy(state.Optimizer, scaler.State())
	return &trainer{options: o, text: text, opt: opt, step: step, score: tensor.Compile(lossOf), state: state}
}

// train stops early, after a last report, at Ctrl-C or when ctx ends.
func (t *trainer) train(ctx context.Context, out io.Writer) error {
	done, err := t.resume(out)
	if err != nil {
		return err
	}
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	// A later Ctrl-C ends the program at once. A supervisor may send one signal twice in a row.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, release) })
	start := time.Now()
	for step := done + 1; step <= t.steps; step++ {
		if _, err := t.step.Run(windows(t.text.train, t.batch, t.model.Length, t.seed, step)); err != nil {
			return err
		}
		stopped := ctx.Err() != nil && step != t.steps
		if step%t.every != 0 && step != t.steps && !stopped {
			continue
		}
		r, err := t.record(step)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "step %5d/%d  train %.4f  validation %.4f  %.1f s\n", step, t.steps, r.Train, r.Validation, time.Since(start).Seconds())
		if stopped && t.checkpoint != "" {
			return fmt.Errorf("stopped after step %d; the same command goes on from there", step)
		} else if stopped {
			return fmt.Errorf("stopped after step %d; with no -checkpoint, the model was not saved", step)
		}
	}
	return t.draw()
}

func (t *trainer) measure(step int) (r report, err error) {
	r.Step = step
	if r.Train, err = t.meanLoss(t.text.train); err == nil {
		r.Validation, err = t.meanLoss(t.text.validation)
	}
	return r, err
}

// record scores the model, and saves the checkpoint and the plot.
func (t *trainer) record(step int) (report, error) {
	r, err := t.measure(step)
	if err != nil {
		return r, err
	}
	if sum := r.Train + r.Validation; math.IsNaN(sum) || math.IsInf(sum, 0) {
		return r, fmt.Errorf("the loss is %v after step %d; try a lower -lr", sum, step)
	}
	t.history = append(t.history, r)
	history, err := json.Marshal(t.history)
	if err == nil && t.checkpoint != "" {
		err = t.state.Save(t.checkpoint, map[string]string{"history": string(history), "model": t.identity()})
	}
	return r, errors.Join(err, t.draw())
}

func (t *trainer) meanLoss(tokens []int32) (float64, error) {
	total := tensor.Scalar(0.0)
	for i := range scoredBatches {
		loss, err := t.score.Run(windows(tokens, t.batch, t.model.Length, 0, -i))
		if err != nil {
			return 0, err
		}
		total = total.Add(loss)
	}
	return tensor.Item[float64](total.DivScalar(scoredBatches))
}

func (t *trainer) draw() error {
	if t.plot == "" || len(t.history) == 0 {
		return nil
	}
	return os.WriteFile(t.plot, plot(t.history), 0o644)
}
