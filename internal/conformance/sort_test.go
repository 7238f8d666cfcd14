package conformance

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// The sizes here lie on both sides of each point at which a GPU changes its method.

func requireSame[T comparable](t *testing.T, want, got []T) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		if want[i] != got[i] {
			require.Equal(t, want[i], got[i], "element %d", i)
		}
	}
}

// drawn returns values of which about a third are one of the common ones.
func drawn[T any](count int, draw func(*rand.Rand) T, common ...T) []T {
	random, values := rand.New(rand.NewPCG(1, uint64(count))), make([]T, count)
	for i := range values {
		if values[i] = draw(random); random.IntN(3) == 0 {
			values[i] = common[random.IntN(len(common))]
		}
	}
	return values
}

func checkArgSort[T int8 | uint32 | int64](t *testing.T, rows, length int, common ...T) {
	t.Run(fmt.Sprintf("%dx%d %T", rows, length, common[0]), func(t *testing.T) {
		if rows*length > 1<<18 {
			skipIfTooHeavy(t)
		}
		keys := drawn(rows*length, func(r *rand.Rand) T { return T(r.Uint64()) }, common...)
		want := make([]int64, len(keys))
		for i := range want {
			want[i] = int64(i % length)
		}
		for start := 0; start < len(keys); start += length {
			row := keys[start:]
			slices.SortStableFunc(want[start:start+length], func(a, b int64) int { return cmp.Compare(row[a], row[b]) })
		}
		requireSame(t, want, read[int64](t, tensor.From(keys, rows, length).ArgSort(1)))
	})
}

func TestSortsAreStableAtEveryLength(t *testing.T) {
	for _, size := range [][2]int{
		{3, 1}, {5, 7}, {700, 160}, {700, 161}, {1, 1001}, {17, 1000}, {18, 1000}, {2, 4096}, {2, 4097},
		{1, 4100}, {1, 16384}, {1, 16385}, {3, 40001}, {1, 1_250_003},
	} {
		checkArgSort[uint32](t, size[0], size[1], 0, 77, math.MaxUint32)
	}
	checkArgSort[int8](t, 40, 777, math.MaxInt8)
	checkArgSort[int8](t, 2, 20000, math.MaxInt8)
	checkArgSort[int64](t, 2, 5000, -1, 1<<32, math.MaxInt64)
}

func TestTopKOfLongRowsIsTheStartOfAStableSort(t *testing.T) {
	const rows, length, k = 3, 17001, 20
	keys := drawn(rows*length, func(r *rand.Rand) uint8 { return uint8(r.IntN(250)) }, 0)
	// The first row ties, in the second the zeros tie with a short last run's padding, and the third is a little of both.
	clear(keys[length : 2*length])
	keys[2*length-1], keys[length+5], keys[3*length-1], keys[3*length-2] = 9, 3, 255, 249
	var want []int64
	for row := range slices.Chunk(keys, length) {
		order := make([]int64, length)
		for i := range order {
			order[i] = int64(i)
		}
		slices.SortStableFunc(order, func(a, b int64) int { return cmp.Compare(row[b], row[a]) })
		want = append(want, order[:k]...)
	}
	x := tensor.From(keys, rows, length)
	_, along := x.TopK(1, k)
	requireSame(t, want, read[int64](t, along))
	_, down := x.Cast(tensor.Float32).T().TopK(0, k)
	requireSame(t, want, read[int64](t, down.T()))
	backward := x.ArgSortDescending(1).Slice(1, 0, k).Flip(1)
	requireSame(t, want, read[int64](t, tensor.From(read[int64](t, backward), rows, k).Flip(1)))
}

func TestScattersAddUpSkewedIndices(t *testing.T) {
	for _, c := range []struct{ rows, count, places, width int }{
		{1, 256, 40000, 4}, {1, 257, 40000, 4}, {1, 1024, 100, 128}, {1, 10240, 256, 3}, {1, 10240, 257, 8},
		{1, 8192, 70000, 2}, {1, 1500, 700, 205}, {2, 1000, 300, 250}, {1, 1000, 600, 260}, {20, 1000, 300, 1}, {3, 5001, 600, 1},
		{1, 1_100_000, 4, 1}, {1, 1_000_000, 5, 1},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			if c.count > 1<<18 {
				skipIfTooHeavy(t)
			}
			indices := drawn(c.rows*c.count, func(r *rand.Rand) int64 { return r.Int64N(int64(c.places)) }, 0, 2, int64(c.places-1))
			// Small integers add up exactly in any order.
			updates := drawn(len(indices)*c.width, func(r *rand.Rand) float32 { return float32(r.IntN(9) - 3) }, 1)
			want := make([]float32, c.rows*c.places*c.width)
			for i, update := range updates {
				at := i / c.width
				want[(at/c.count*c.places+int(indices[at]))*c.width+i%c.width] += update
			}
			got := tensor.Zeros(c.rows, c.places, c.width).ScatterAdd(1, tensor.From(indices, c.rows, c.count, 1), tensor.From(updates, c.rows, c.count, c.width))
			requireSame(t, want, read[float32](t, got))
		})
	}
}

func TestOneBadIndexAmongManyIsFound(t *testing.T) {
	const count, places = 5000, 1000
	for _, at := range []int{0, 1024, count - 1} {
		indices := make([]int64, count)
		indices[at] = 12345
		_, err := tensor.Read[float32](tensor.Zeros(places).PutAdd(0, tensor.From(indices), tensor.Ones(count)))
		require.ErrorContains(t, err, "12345")
	}
}
