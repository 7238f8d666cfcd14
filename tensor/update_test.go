package tensor_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

var updatingSteps = flag.Int("updates", 40, "how many random steps to update Vars with")

// shuffledUpdates returns a step that updates, copies and swaps Vars of shape [4, 2], and returns some of what it made.
func shuffledUpdates(seed uint64, vars []*tensor.Var) func(*tensor.Tx, *tensor.Tensor) several {
	return func(tx *tensor.Tx, at *tensor.Tensor) (out several) {
		r := rand.New(rand.NewPCG(seed, 3))
		var made several
		for _, v := range vars {
			made = append(made, tx.Get(v))
		}
		pick := func() *tensor.Tensor { return made[r.IntN(len(made))] }
		for range 1 + r.IntN(4) {
			v, length := vars[r.IntN(len(vars))], r.IntN(3)
			x, part := tx.Get(v), pick().SliceAt(0, at, length)
			if r.IntN(4) == 0 {
				x = pick()
			}
			if r.IntN(2) == 0 {
				part = part.AddScalar(2)
			}
			switch r.IntN(5) {
			case 0:
				x = pick()
			case 1:
				x = x.Flatten().UpdateAt(0, at, part.Flatten()).Reshape(4, 2)
			default:
				x = x.UpdateAt(0, at.RemainderScalar(2), part)
			}
			tx.Set(v, x)
			made = append(made, x)
		}
		for range r.IntN(3) {
			out = append(out, several{pick(), pick().Sum(0)}[r.IntN(2)])
		}
		return out
	}
}

func TestUpdatesInPlaceChangeNothingElse(t *testing.T) {
	oracle, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	for seed := range uint64(*updatingSteps) {
		var seen [2]string
		for way, device := range []*tensor.Device{oracle, nil} {
			first := wave(4, 2).To(device)
			require.NoError(t, tensor.Eval(first))
			vars := []*tensor.Var{tensor.NewVar(first), tensor.NewVar(first), tensor.NewVar(first.Flip(0))}
			step, kept := tensor.Compile(shuffledUpdates(seed, vars)), several{first}
			for at := range 3 {
				kept = append(kept, mustRun(t, step.Run, tensor.Scalar(at))...)
				kept = append(kept, vars[at].Snapshot())
			}
			for _, x := range append(kept, tensor.Snapshot(vars...)...) {
				values, err := tensor.Read[float32](x)
				require.NoError(t, err)
				seen[way] += fmt.Sprintf("%.2f\n", values)
			}
		}
		require.Equal(t, seen[0], seen[1], "seed %d", seed)
	}
}
