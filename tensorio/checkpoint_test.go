package tensorio_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// training is a small noisy descent with momentum that uses two generators.
type training struct {
	tensorio.Checkpoint
	step *tensor.Func[struct{}, struct{}]
}

func newTraining(seed uint64) training {
	tensor.Seed(seed)
	w, velocity, count := tensor.NewVar(tensor.Normal(8)), tensor.NewVar(tensor.Zeros(8)), tensor.NewVar(tensor.Scalar(0))
	data := tensor.NewRand(seed + 1)
	return training{
		tensorio.Checkpoint{Model: vars{"w": w}, Optimizer: vars{"velocity": velocity, "count": count}, Rands: map[string]*tensor.Rand{"data": data}},
		tensor.Compile(func(tx *tensor.Tx, _ struct{}) (none struct{}) {
			loss := tx.Get(w).Mul(tx.Rand().Uniform(8)).Sub(data.In(tx).Normal(8)).Square().Mean()
			tx.Set(velocity, tx.Get(velocity).MulScalar(0.9).Add(tensor.Grad(loss, tx.Get(w))[0]))
			tx.Set(w, tx.Get(w).Sub(tx.Get(velocity).MulScalar(0.1)))
			tx.Set(count, tx.Get(count).AddScalar(1))
			return none
		}),
	}
}

func (r training) run(t *testing.T, steps int) {
	for range steps {
		_, err := r.step.Run(struct{}{})
		require.NoError(t, err)
	}
}

func (r training) state(t *testing.T) []any {
	return []any{valuesOf(t, r.Model), valuesOf(t, r.Optimizer), r.Rands["data"].State(), tensor.DefaultRand().State()}
}

func (r training) steps(t *testing.T) int {
	count, err := tensor.Item[int](r.Optimizer["count"].Snapshot())
	require.NoError(t, err)
	return count
}

// TestTrainUntilKilled is the process that TestKilledTrainingResumes kills.
func TestTrainUntilKilled(t *testing.T) {
	path := os.Getenv("WEFT_TEST_CHECKPOINT")
	if path == "" {
		t.Skip("it runs only as a child of TestKilledTrainingResumes")
	}
	r := newTraining(1)
	for range 10_000 {
		r.run(t, 1)
		require.NoError(t, r.Save(path, map[string]string{"padding": strings.Repeat("x", 1<<18)}))
		fmt.Println("saved")
	}
}

var kills = flag.Int("kills", 6, "how many processes TestKilledTrainingResumes kills")

// killWhileSaving kills a training run some time after its third save.
func killWhileSaving(t *testing.T, path string, delay time.Duration) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestTrainUntilKilled$")
	child.Env = append(os.Environ(), "WEFT_TEST_CHECKPOINT="+path)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	lines := bufio.NewScanner(output)
	for range 3 {
		require.True(t, lines.Scan())
		require.Equal(t, "saved", lines.Text())
	}
	time.Sleep(delay)
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
}

func TestKilledTrainingResumes(t *testing.T) {
	path, random := newPath(t, "run.safetensors"), rand.New(rand.NewPCG(1, 2))
	for range *kills {
		killWhileSaving(t, path, time.Duration(random.IntN(10_000))*time.Microsecond)
		checkResumes(t, path)
	}
}

func checkResumes(t *testing.T, path string) {
	resumed := newTraining(99)
	_, err := resumed.Load(path)
	require.NoError(t, err)
	require.GreaterOrEqual(t, resumed.steps(t), 3)
	resumed.run(t, 5)
	got := resumed.state(t)

	unbroken := newTraining(1)
	unbroken.run(t, resumed.steps(t))
	assert.Equal(t, unbroken.state(t), got)

	require.NoError(t, resumed.Save(path, nil))
	for _, name := range filesBeside(t, path) {
		info, err := os.Stat(filepath.Join(filepath.Dir(path), name))
		require.NoError(t, err)
		assert.True(t, name == filepath.Base(path) || info.Size() == 0 || runtime.GOOS == "windows", "%s was left behind", name)
	}
}

func TestSavingDuringTrainingSeesOneInstant(t *testing.T) {
	r, folder := newTraining(1), t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	var trainer sync.WaitGroup
	trainer.Go(func() {
		for ctx.Err() == nil {
			_, err := r.step.Run(struct{}{})
			assert.NoError(t, err)
		}
	})
	for i := range 20 {
		assert.NoError(t, r.Save(filepath.Join(folder, fmt.Sprint(i)), nil))
	}
	stop()
	trainer.Wait()
	for i := range 20 {
		_, err := r.Load(filepath.Join(folder, fmt.Sprint(i)))
		require.NoError(t, err)
		assert.EqualValues(t, r.steps(t), r.Rands["data"].State().Draws, "each step draws once")
	}
}

// The file is never written again: every later release must open it as it is.
func TestVersion1CheckpointOpensWhole(t *testing.T) {
	model, optimizer := samples(), tensors{"moment.w": sampleBF16(), "step": tensor.From([]int64{120}).Reshape()}
	blank := func(all tensors) vars {
		made := vars{}
		for name, x := range all {
			made[name] = tensor.NewVar(tensor.OnesLike(x))
		}
		return made
	}
	const path = "testdata/checkpoint-v1.safetensors"
	c := tensorio.Checkpoint{Model: blank(model), Optimizer: blank(optimizer), Rands: map[string]*tensor.Rand{"data": tensor.NewRand(0)}}
	metadata, err := c.Load(path)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"step": "120", "weft.checkpoint": "the user's own"}, metadata)
	assert.Equal(t, describeAll(t, model), valuesOf(t, c.Model))
	assert.Equal(t, describeAll(t, optimizer), valuesOf(t, c.Optimizer))
	assert.Equal(t, tensor.RandState{Seed: 7, Draws: 120}, tensor.DefaultRand().State())
	assert.Equal(t, tensor.RandState{Seed: 1<<64 - 1, Draws: 3}, c.Rands["data"].State())

	weights := blank(model)
	require.NoError(t, tensorio.LoadWeights(path, weights))
	assert.Equal(t, describeAll(t, model), valuesOf(t, weights))
}

func TestOtherVersionsAreRefused(t *testing.T) {
	for version, want := range map[string]string{"2": "version 2, and this release reads up to 1; upgrade Weft", "x": `"x"`} {
		path := newPath(t, "a")
		require.NoError(t, tensorio.WriteSafetensors(path, nil, map[string]string{"weft.checkpoint": version}))
		assert.ErrorContains(t, readers["checkpoint"](path), want)
		assert.ErrorContains(t, readers["weights"](path), want)
	}
}

func TestAFailedLoadListsEveryNameAndChangesNothing(t *testing.T) {
	path := newPath(t, "a")
	saved := newTraining(1)
	saved.Model = varsOf(tensors{"w": tensor.Ones(8), "old": tensor.Ones(1), "shape": tensor.Ones(2, 3), "type": tensor.Arange(1)})
	require.NoError(t, saved.Save(path, nil))

	r := newTraining(2)
	r.Model = varsOf(tensors{"w": tensor.Zeros(8), "new": tensor.Zeros(1), "shape": tensor.Zeros(3, 2), "type": tensor.Zeros(1)})
	r.Rands["noise"] = tensor.NewRand(3)
	before := r.state(t)
	_, err := r.Load(path)
	var mismatch *tensorio.MismatchError
	require.ErrorAs(t, err, &mismatch)
	assert.Equal(t, []string{"model.new", "rand.noise"}, mismatch.Missing)
	assert.Equal(t, []string{"model.old"}, mismatch.Extra)
	assert.Equal(t, []string{"model.shape", "model.type"}, mismatch.Mismatched)
	for _, part := range []string{path, "missing: model.new, rand.noise", "extra: model.old", "model.shape (float32[2 3] for a Var of float32[3 2])"} {
		assert.ErrorContains(t, err, part)
	}
	require.ErrorAs(t, tensorio.LoadWeights(path, r.Model), &mismatch)
	assert.Equal(t, []string{"new"}, mismatch.Missing)
	assert.Equal(t, before, r.state(t))
}

func TestLoadingConvertsFloatsAndAllowsTiedNames(t *testing.T) {
	tied := tensor.NewVar(tensor.Zeros(4))
	model := vars{"bfloat16": tied, "head": tied, "transposed": tensor.NewVar(tensor.Full(tensor.F16, 0, 3, 2))}
	require.NoError(t, tensorio.LoadWeights(fixture("torch.safetensors"), model))
	widened := sampleBF16().Cast(tensor.Float32)
	want := tensors{"bfloat16": widened, "head": widened, "transposed": tensor.From([]float32{0, 3, 1, 4, 2, 5}, 3, 2).Cast(tensor.F16)}
	assert.Equal(t, describeAll(t, want), valuesOf(t, model))

	path := newPath(t, "a")
	require.NoError(t, tensorio.SaveWeights(path, model))
	requireHolds(t, path, want)
}
