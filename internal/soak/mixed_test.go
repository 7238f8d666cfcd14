package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

var (
	duration = flag.Duration("duration", time.Second, "how long TestMixedWork runs")
	shapes   = flag.Int("shapes", 4, "batch sizes in TestMixedWork; above 1024, its caches keep evicting")
)

const (
	goroutines = 64
	width      = 64
)

type batch struct{ X, Labels *tensor.Tensor }

func xor(firstLabel int) batch {
	return batch{tensor.From([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2), tensor.From([]int{firstLabel, 1, 1, 0})}
}

// learner is a small model whose losses depend only on how many steps it has taken.
type learner struct {
	steps *tensor.Var
	step  *tensor.Func[batch, *tensor.Tensor]
}

func newLearner() learner {
	r := tensor.NewRand(1)
	linear := func(in, out int) *nn.Linear {
		return &nn.Linear{Weight: tensor.NewVar(r.Normal(out, in)), Bias: tensor.NewVar(tensor.Zeros(out))}
	}
	model, steps := nn.Sequential{linear(2, 16), nn.Activation(nn.Tanh), linear(16, 2)}, tensor.NewVar(tensor.Scalar(0))
	opt := optim.NewAdamW(nn.Parameters(model), 0.01)
	return learner{steps, tensor.Compile(func(tx *tensor.Tx, b batch) *tensor.Tensor {
		loss := nn.CrossEntropy(model.Forward(tx, b.X), b.Labels)
		opt.Minimize(tx, loss)
		tx.Set(steps, tx.Get(steps).AddScalar(1))
		return loss
	})}
}

// losses trains a new learner for a few steps.
func losses() (values []float32, err error) {
	l, all := newLearner(), make([]*tensor.Tensor, 5)
	for i := range all {
		if all[i], err = l.step.Run(xor(0)); err != nil {
			return nil, err
		}
	}
	return tensor.Read[float32](tensor.Stack(0, all...))
}

// service is a linear model whose weights and bias all hold its version, so that
// a result shows exactly which state it came from, and whether that was whole.
type service struct {
	model          *nn.Linear
	infer, advance *tensor.Func[*tensor.Tensor, *tensor.Tensor]
	begun, ended   atomic.Int64 // the updates that should count
	remember       *tensor.Func[turn, *tensor.Tensor]
	losses         []float32
}

type turn struct {
	Memory *tensor.Var
	Amount *tensor.Tensor
}

const versions = 1 << 10 // before they repeat, so that float32 stays exact

func newService() (*service, error) {
	s := &service{model: &nn.Linear{Weight: tensor.NewVar(tensor.Zeros(16*width, width)), Bias: tensor.NewVar(tensor.Zeros(16 * width))}}
	count := tensor.NewVar(tensor.Scalar(0))
	s.infer = tensor.Compile(s.model.Forward)
	s.advance = tensor.Compile(func(tx *tensor.Tx, index *tensor.Tensor) *tensor.Tensor {
		one := tensor.Ones(1).Take(0, index)
		for _, v := range nn.Parameters(s.model) {
			next := tx.Get(v).Add(one)
			tx.Set(v, tensor.Where(next.Less(tensor.Scalar(versions)), next, tensor.Scalar(0.0)))
		}
		tx.Set(count, tx.Get(count).AddScalar(1))
		return tx.Get(count)
	})
	s.remember = tensor.Compile(func(tx *tensor.Tx, t turn) *tensor.Tensor {
		tx.Set(t.Memory, tx.Get(t.Memory).Add(t.Amount))
		return tx.Get(t.Memory).Sum()
	})
	var err error
	s.losses, err = losses()
	return s, err
}

func (s *service) predict(random *rand.Rand, rows int) error {
	x, sums := make([]float32, rows*width), slices.Repeat([]float32{1}, rows)
	for i := range x {
		x[i] = float32(random.IntN(8))
		sums[i/width] += x[i]
	}
	least := s.ended.Load()
	y, err := s.infer.Run(tensor.From(x, rows, width))
	most := s.begun.Load()
	if err != nil {
		return err
	}
	if random.IntN(4) == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(random.IntN(50))*time.Microsecond)
		defer cancel()
		if err := tensor.Wait(ctx, y); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	got, err := tensor.Read[float32](y)
	if err != nil {
		return err
	}
	version := float32(int(got[0] / sums[0]))
	if (int64(version)-least)&(versions-1) > most-least {
		return fmt.Errorf("a prediction saw version %v, after %d to %d updates", version, least, most)
	}
	for i, v := range got {
		if want := version * sums[i/(16*width)]; v != want {
			return fmt.Errorf("element %d of a prediction for %d rows is %v, not %v", i, rows, v, want)
		}
	}
	return nil
}

func (s *service) update() error {
	least := s.ended.Load()
	s.begun.Add(1)
	y, err := s.advance.Run(tensor.From([]int{0}))
	s.ended.Add(1)
	if err != nil {
		return err
	}
	count, err := tensor.Item[int64](y)
	if most := s.begun.Load(); err == nil && (count <= least || count > most) {
		return fmt.Errorf("an update counted %d, which is not in (%d, %d]", count, least, most)
	}
	return err
}

func (s *service) updateBadly() error {
	y, err := s.advance.Run(tensor.From([]int{7}))
	if err != nil {
		return err
	}
	runtime.Gosched() // so that others update before it is read
	if err := tensor.Eval(y); !errors.Is(err, tensor.ErrIndex) {
		return errors.Join(errors.New("a bad index was not reported"), err)
	}
	return nil
}

func (s *service) converse(random *rand.Rand) error {
	const size = 2048
	memory, total := tensor.NewVar(tensor.Zeros(size)), 0
	for range 4 {
		amount := random.IntN(100)
		total += amount * size
		y, err := s.remember.Run(turn{memory, tensor.From([]float32{float32(amount)})})
		if err = errors.Join(err, expect(y, total)); err != nil {
			return err
		}
	}
	return expect(memory.Snapshot().Sum(), total)
}

func (s *service) train() error {
	got, err := losses()
	if err == nil && !slices.Equal(got, s.losses) {
		return fmt.Errorf("training gave %v, and %v when it ran alone", got, s.losses)
	}
	return err
}

func (s *service) inspect() error {
	now := tensor.Snapshot(s.model.Weight, s.model.Bias)
	return expect(now[0].Sub(now[1].Reshape(-1, 1)).Abs().Max(), 0)
}

func sumLazily(count int) error { return expect(tensor.Arange(count+1).Sum(), count*(count+1)/2) }

func exhaust() error {
	if err := tensor.Eval(tensor.Ones(1 << 40).Neg()); !errors.Is(err, tensor.ErrOutOfMemory) {
		return errors.Join(errors.New("4 TiB were not refused"), err)
	}
	return nil
}

func expect(x *tensor.Tensor, want int) error {
	got, err := tensor.Item[int](x)
	if err == nil && got != want {
		return fmt.Errorf("a result is %d, not %d", got, want)
	}
	return err
}

type task struct {
	name  string
	share int
	do    func(*rand.Rand) error
}

func (s *service) tasks() []task {
	plain := func(f func() error) func(*rand.Rand) error { return func(*rand.Rand) error { return f() } }
	return []task{
		{"predict", 400, func(r *rand.Rand) error { return s.predict(r, 1+r.IntN(2)) }},
		{"predict in any shape", 50, func(r *rand.Rand) error { return s.predict(r, 1+r.IntN(*shapes)) }},
		{"sum in any shape", 50, func(r *rand.Rand) error { return sumLazily(1 + r.IntN(*shapes)) }},
		{"update", 100, plain(s.update)},
		{"update badly", 20, plain(s.updateBadly)},
		{"converse", 50, s.converse},
		{"train", 10, plain(s.train)},
		{"inspect", 20, plain(s.inspect)},
		{"exhaust", 5, plain(exhaust)},
		{"collect", 3, plain(func() error { runtime.GC(); return nil })},
	}
}

// work has each goroutine do tasks at random until the time is up, and counts them.
func work(t *testing.T, tasks []task, length time.Duration) {
	var draws []int
	for i, task := range tasks {
		draws = append(draws, slices.Repeat([]int{i}, task.share)...)
	}
	done, end := make([]atomic.Int64, len(tasks)), time.Now().Add(length)
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			random := rand.New(rand.NewPCG(seeds.Add(1), 0))
			for time.Now().Before(end) && !t.Failed() {
				i := draws[random.IntN(len(draws))]
				assert.NoError(t, tasks[i].do(random), tasks[i].name)
				done[i].Add(1)
				runtime.Gosched()
			}
		})
	}
	all.Wait()
	counts := map[string]int64{}
	for i, task := range tasks {
		counts[task.name] = done[i].Load()
	}
	t.Log(counts)
}

var seeds atomic.Uint64

// fillCaches meets every task and shape once, since memory is flat only from then on.
func (s *service) fillCaches(t *testing.T) {
	var all sync.WaitGroup
	for _, task := range s.tasks() {
		all.Go(func() { assert.NoError(t, task.do(rand.New(rand.NewPCG(0, 0))), task.name) })
	}
	for first := range goroutines {
		all.Go(func() {
			for size := first + 1; size <= *shapes; size += goroutines {
				assert.NoError(t, errors.Join(s.predict(rand.New(rand.NewPCG(0, 0)), size), sumLazily(size)))
			}
		})
	}
	all.Wait()
}

func TestMixedWork(t *testing.T) {
	s, err := newService()
	require.NoError(t, err)
	s.fillCaches(t)
	work(t, s.tasks(), *duration/3)
	before := measure(t)
	work(t, s.tasks(), *duration-*duration/3)
	assertFlat(t, before, measure(t))
	assert.NoError(t, expect(s.model.Bias.Snapshot().Min(), int(s.ended.Load()%versions)), "no update was lost")
	runtime.KeepAlive(s)
}
