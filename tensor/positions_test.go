package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/tensor"
)

func TestPositionsAreStillCheckedAgainstAShorterAxis(t *testing.T) {
	scores := tensor.From([]float32{1, 2, 3})
	assertHolds(t, tensor.From([]float32{10, 20, 30}).Take(0, scores.ArgMax(0)), 30)
	assert.ErrorIs(t, tensor.Eval(tensor.Ones(2).Take(0, scores.ArgMax(0))), tensor.ErrIndex)
	assert.ErrorIs(t, tensor.Eval(tensor.Ones(2).Take(0, tensor.Arange(3))), tensor.ErrIndex)
}

// The table is large enough that the CPU prefetches the rows.
func TestPutAddOfRowsOfALargeTable(t *testing.T) {
	const rows, width, places = 5000, 20, 64
	table, ids, want := make([]float32, rows*width), make([]int, rows), make([]float32, places*width)
	for i := range table {
		table[i], ids[i/width] = float32(i%11), i/width*37%places
		want[ids[i/width]*width+i%width] += table[i]
	}
	assertHolds(t, tensor.Zeros(places, width).PutAdd(0, tensor.From(ids), tensor.From(table, rows, width)), want...)
}

func TestUncheckedPositionsShareAPlanAmongSizes(t *testing.T) {
	cluster := func(_ *tensor.Tx, in several) several {
		points, centres := in[0], in[1]
		nearest := points.CDist(centres).ArgMin(1)
		return several{
			centres.Take(0, nearest), tensor.ZerosLike(centres).PutAdd(0, nearest, points), nearest.BinCount(centres.Dim(0)),
			points.Take(0, points.VectorNorm(2, 1).ArgMax(0)), points.Take(0, tensor.Arange(points.Dim(0))).Sum(0),
		}
	}
	for i, inputs := range []func(int) several{
		func(n int) several { return several{wave(n, 3), wave(4, 3)} },
		func(n int) several { return several{wave(40, 12), wave(n, 12)} },
	} {
		assert.Equal(t, 3, agreesAtEachSize(t, func() func(*tensor.Tx, several) several { return cluster }, each(nearSizes, inputs)), "case %d", i)
	}
}
