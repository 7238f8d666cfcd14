package cublaslt

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/weft/weft/exec/cuda/internal/cudatest"
	"github.com/weft/weft/exec/cuda/internal/driver"
)

var dtypes = []DType{F16, BF16, F32, F64}

// encode rounds values, which float32 holds exactly, to the nearest of dtype.
func encode(dtype DType, values []float64) (data []byte) {
	for _, v := range values {
		bits := math.Float32bits(float32(v))
		switch dtype {
		case F16:
			data = binary.LittleEndian.AppendUint16(data, float16.Fromfloat32(float32(v)).Bits())
		case BF16:
			data = binary.LittleEndian.AppendUint16(data, uint16((bits+0x7fff+bits>>16&1)>>16))
		case F32:
			data = binary.LittleEndian.AppendUint32(data, bits)
		case F64:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
		}
	}
	return data
}

type rig struct {
	*cudatest.Card
	t      *testing.T
	handle Handle
	random *rand.Rand
}

func newRig(t *testing.T) rig {
	card := cudatest.Open(t)
	card.Need(Load(card.Major))
	handle, err := Open(card.Major)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, handle.Close()) })
	return rig{card, t, handle, rand.New(rand.NewPCG(1, 2))}
}

// run multiplies through a graph that outlives its Matmul, with every array skew elements past an
// aligned address.
func (r rig) run(p Problem, skew int, a, b, bias []float64) ([]byte, error) {
	offset := skew * elementBytes[p.DType]
	align := 256 + offset
	p.A.Align, p.B.Align, p.CAlign, p.BiasAlign, p.MaxWorkspace = align, align, align, align, 4<<20
	m, err := r.handle.Prepare(p)
	if err != nil {
		return nil, err
	}
	require.LessOrEqual(r.t, m.WorkspaceBytes(), p.MaxWorkspace)
	var addresses []uint64
	poison := slices.Repeat([]float64{math.NaN()}, p.Batch*p.M*p.N)
	for _, values := range [][]float64{a, b, poison, append(bias, 0)} {
		addresses = append(addresses, r.Upload(append(make([]byte, offset), encode(p.DType, values)...))+uint64(offset))
	}
	workspace := r.Upload(bytes.Repeat([]byte{0xff}, m.WorkspaceBytes()+1))
	replay, err := r.Capture(func(s driver.Stream) error {
		return m.Run(s, addresses[0], addresses[1], addresses[2], addresses[3], workspace)
	})
	m.Close()
	if err != nil {
		return nil, err
	}
	require.NoError(r.t, replay.Launch(r.Stream))
	return r.Download(addresses[2], len(poison)*elementBytes[p.DType]), nil
}

// integers returns values so small that float32 sums them exactly in any order.
func (r rig) integers(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(r.random.IntN(7) - 3)
	}
	return values
}

func at(o Operand, values []float64, batch, i, j int) float64 {
	if o.Transposed {
		i, j = j, i
	}
	return values[batch*o.BatchStride+i*o.Leading+j]
}

func reference(p Problem, a, b, bias []float64) []float64 {
	c := make([]float64, p.Batch*p.M*p.N)
	for index := range c {
		batch, i, j := index/(p.M*p.N), index/p.N%p.M, index%p.N
		for k := range p.K {
			c[index] += at(p.A, a, batch, i, k) * at(p.B, b, batch, k, j)
		}
		if p.Bias {
			c[index] += bias[j]
		}
		if p.ReLU {
			c[index] = max(c[index], 0)
		}
	}
	return c
}

// unsignedZeros clears the sign of each zero, which depends on where a sum starts.
func unsignedZeros(dtype DType, data []byte) []byte {
	negative := encode(dtype, []float64{math.Copysign(0, -1)})
	for element := range slices.Chunk(data, len(negative)) {
		if bytes.Equal(element, negative) {
			clear(element)
		}
	}
	return data
}

func TestAgainstHost(t *testing.T) {
	r := newRig(t)
	for _, shape := range []struct {
		batch, m, n, k, padding, skew int
		sharedB                       bool
	}{
		{batch: 1, m: 32, n: 48, k: 64},
		{batch: 1, m: 1, n: 10, k: 33},
		{batch: 1, m: 7, n: 1, k: 1},
		{batch: 1, m: 8, n: 8, k: 4096}, // long enough to be split
		{batch: 1, m: 16, n: 16, k: 16, skew: 1},
		{batch: 3, m: 5, n: 7, k: 9, padding: 3, skew: 1},
		{batch: 2, m: 16, n: 24, k: 32, padding: 8, sharedB: true},
	} {
		operand := func(transposed bool, rows, columns int) (Operand, []float64) {
			if transposed {
				rows, columns = columns, rows
			}
			o := Operand{Transposed: transposed, Leading: columns + shape.padding, BatchStride: rows * (columns + shape.padding)}
			return o, r.integers(shape.batch * o.BatchStride)
		}
		for _, dtype := range dtypes {
			for flags := range 16 {
				p := Problem{DType: dtype, Batch: shape.batch, M: shape.m, N: shape.n, K: shape.k, Bias: flags&1 != 0, ReLU: flags&2 != 0}
				var a, b []float64
				p.A, a = operand(flags&4 != 0, p.M, p.K)
				p.B, b = operand(flags&8 != 0, p.K, p.N)
				if shape.sharedB {
					p.B.BatchStride = 0
				}
				bias := r.integers(p.N)
				got, err := r.run(p, shape.skew, a, b, bias)
				if assert.NoError(t, err) {
					want := encode(dtype, reference(p, a, b, bias))
					assert.True(t, bytes.Equal(want, unsignedZeros(dtype, got)), "skew %d, %+v", shape.skew, p)
				}
			}
		}
	}
}

func square(dtype DType, n int) Problem {
	return Problem{DType: dtype, Batch: 1, M: n, N: n, K: n, A: Operand{Leading: n}, B: Operand{Leading: n}}
}

func TestFloat32KeepsItsBitsUnlessTF32(t *testing.T) {
	r := newRig(t)
	const n = 256
	a, identity := slices.Repeat([]float64{1 + 0x1p-20}, n*n), make([]float64, n*n)
	for i := range n {
		identity[i*n+i] = 1
	}
	p := square(F32, n)
	got, err := r.run(p, 0, a, identity, nil)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(encode(F32, a), got))

	if p.TF32 = true; r.Capability >= 80 {
		got, err = r.run(p, 0, a, identity, nil)
		require.NoError(t, err)
		assert.Equal(t, encode(F32, []float64{1}), got[:4])
	}
}

func TestReLUKeepsNaN(t *testing.T) {
	r := newRig(t)
	for _, dtype := range dtypes {
		for _, n := range []int{3, 64, 256} {
			p := square(dtype, n)
			p.ReLU, p.Bias = true, true
			ones := slices.Repeat([]float64{1}, n*n)
			got, err := r.run(p, 0, append([]float64{math.NaN()}, ones[1:]...), ones, make([]float64, n))
			require.NoError(t, err)
			// Without its sign, a NaN's bits exceed those of infinity.
			size := elementBytes[dtype]
			first, infinity := got[:size], encode(dtype, []float64{math.Inf(1)})
			slices.Reverse(first)
			slices.Reverse(infinity)
			first[0] &= 0x7f
			assert.Positive(t, bytes.Compare(first, infinity), "%+v", p)
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, change := range map[string]func(*Problem){
		"overlapping rows": func(p *Problem) { p.A.Leading = 0 },
		"reversed batch":   func(p *Problem) { p.B.BatchStride = -16 },
	} {
		p := square(F32, 4)
		change(&p)
		_, err := Handle(0).Prepare(p)
		assert.ErrorIs(t, err, ErrNoAlgorithm, name)
	}
	_, err := Handle(0).Prepare(square(F32, 0))
	assert.ErrorContains(t, err, "invalid matmul")
}
