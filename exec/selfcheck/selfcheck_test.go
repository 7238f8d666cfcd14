package selfcheck

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cpu"
	"github.com/weft/weft/exec/cuda"
	"github.com/weft/weft/exec/rocm"
	"github.com/weft/weft/exec/ze"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels/gpu"
)

// faulty flips a bit of the last output of one launch.
type faulty struct {
	exec.Backend
	launchesLeft *int
}

type faultyExecutable struct {
	exec.Executable
	launchesLeft *int
}

func (f faulty) Load(p *graph.Program) (exec.Executable, error) {
	e, err := f.Backend.Load(p)
	return faultyExecutable{e, f.launchesLeft}, err
}

func (f faultyExecutable) Launch(b *exec.Bindings) error {
	err := f.Executable.Launch(b)
	if *f.launchesLeft--; *f.launchesLeft == 0 {
		b.Outputs[len(b.Outputs)-1].Host[8] ^= 1
	}
	return err
}

func TestOneWrongBitIsNoticed(t *testing.T) {
	host, err := cpu.Open()
	require.NoError(t, err)
	all := append(trials(), libraryTrial())
	require.NoError(t, check(exec.NewDevice("cpu", host), all...))
	for launch := range 2 * len(all) {
		err := check(exec.NewDevice("faulty", faulty{host, new(launch + 1)}), all...)
		assert.ErrorIs(t, err, ErrWrong)
		assert.ErrorContains(t, err, all[launch/2].name)
	}
}

func TestAPassIsRemembered(t *testing.T) {
	kind, _, _ := strings.Cut(os.Getenv("WEFT_DEVICE"), ":")
	open := map[string]func(int) (exec.Backend, error){"cuda": cuda.Open, "rocm": rocm.Open, "ze": ze.Open}[kind]
	if open == nil {
		t.Skip("WEFT_DEVICE does not name a GPU")
	}
	t.Setenv("WEFT_CACHE", t.TempDir())
	runs := func(software string) int {
		backend, err := open(0)
		require.NoError(t, err)
		backend.(*card.Device).Config().Software += software
		d := exec.NewDevice(kind, backend)
		err = Once(d)
		runs := d.Stats().Runs
		require.NoError(t, errors.Join(err, d.Close()))
		return runs
	}
	assert.Positive(t, runs(""))
	assert.Zero(t, runs(""))
	assert.Positive(t, runs(", upgraded"))
}

func TestTheLibraryTrialGoesToTheLibrary(t *testing.T) {
	target := gpu.Target{Dialect: gpu.HIP, Processors: 1, Warp: 64, SharedBytes: 64 << 10}
	for _, target.Processors = range []int{8, 304} {
		var calls int
		for _, l := range plan.Build(libraryTrial().program, target.Limits(true)).Launches {
			if l.Groups[0].Kind == plan.Library {
				calls++
			}
		}
		assert.Equal(t, 2, calls)
	}
}
