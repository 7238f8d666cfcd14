package interop_test

import (
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/interop"
	"github.com/weft/weft/tensor"
)

const count = 5000

// through copies x to a new tensor, on o's stream.
func (o *other) through(x *tensor.Tensor) *tensor.Tensor {
	loan, err := o.Borrow(x)
	if err != nil {
		return tensor.Fail("through", err)
	}
	y := o.NewTensor(x.DType(), x.Shape(), func(pointer uintptr) error {
		if x.Size() == 0 {
			return nil
		}
		return o.copy(pointer, loan.Pointer(), x.Size()*x.DType().Size())
	})
	assert.NoError(o.t, loan.Return())
	assert.Zero(o.t, loan.Pointer())
	return y
}

func TestTensorsPassThroughAStream(t *testing.T) {
	o := newOther(t)
	for _, count := range []int{0, 3, count} {
		want, x := ramp(count, 7)
		assert.Equal(t, want, read(t, o.through(x)), "computed")
		assert.Equal(t, want, read(t, o.through(tensor.From(want))), "from the host")
		assert.Equal(t, want, read(t, o.through(o.through(x).Neg()).Neg()), "twice")
	}
}

// No host wait orders the streams here, and memory is reused at once.
func TestManyGoroutinesKeepTheirOrder(t *testing.T) {
	var all sync.WaitGroup
	for g := range int32(4) {
		o := newOther(t)
		all.Go(func() {
			want, _ := ramp(count, 100*g+2*10)
			_, x := ramp(count, 100*g)
			for range 10 {
				sum := x.Add(tensor.Scalar(int32(2)))
				next := o.through(sum)
				sum.Free()
				x.Free()
				x = next
			}
			got, err := tensor.Read[int32](x)
			assert.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
	all.Wait()
}

func TestALoanOutlivesItsTensor(t *testing.T) {
	o := newOther(t)
	want, x := ramp(count, 7)
	kept := o.alloc(4 * count)
	loan, err := o.Borrow(x)
	require.NoError(t, err)
	resume := o.stall()
	require.NoError(t, o.copy(kept, loan.Pointer(), 4*count))
	require.NoError(t, loan.Return())
	require.NoError(t, loan.Return(), "the second does nothing")
	x.Free()
	_, successor := ramp(count, 99) // would get the same memory
	require.NoError(t, tensor.Eval(successor))
	resume()
	assert.Equal(t, want, read(t, o.Wrap(kept, tensor.Int32, []int{count}, nil)))
}

func TestWrappedMemoryIsReadInOrderAndGivenBack(t *testing.T) {
	o := newOther(t)
	want, x := ramp(count, 7)
	theirs, released := o.alloc(4*count), make(chan struct{})
	loan, err := o.Borrow(x)
	require.NoError(t, err)
	require.NoError(t, o.copy(theirs, loan.Pointer(), 4*count))
	require.NoError(t, loan.Return())

	func() {
		wrapped := o.Wrap(theirs, tensor.Int32, []int{count}, func() { close(released) })
		v := tensor.NewVar(wrapped)
		require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(v, tx.Get(v).Neg()) }))
		assert.Equal(t, want, read(t, v.Snapshot().Neg()))
		runtime.GC()
		select {
		case <-released:
			t.Error("released while the tensor lives")
		default:
		}
		assert.Equal(t, want, read(t, wrapped), "a Var made from it has its own memory")
	}()
	require.Eventually(t, func() bool {
		runtime.GC()
		select {
		case <-released:
			return true
		default:
			return false
		}
	}, 10*time.Second, 10*time.Millisecond)
}

func TestBadTensorsAreRefused(t *testing.T) {
	o := newOther(t)
	theirs, refused := o.alloc(1<<21), errors.New("refused")
	wrap := func(pointer uintptr, shape ...int) error {
		return o.Wrap(pointer, tensor.Int32, shape, func() { t.Error("released") }).Err()
	}
	borrow := func(x *tensor.Tensor) error {
		_, err := o.Borrow(x)
		return err
	}
	cpu, err := tensor.OpenDevice("cpu")
	require.NoError(t, err)
	_, freed := ramp(3, 0)
	freed.Free()

	assert.Regexp(t, `^tensors_test.go:\d+: Wrap: .* not aligned`, wrap(theirs+4, 1))
	assert.ErrorContains(t, wrap(0, 1), "only 0 are allocated")
	assert.ErrorContains(t, wrap(theirs, 1<<38), "are allocated")
	assert.Error(t, wrap(theirs, -1))
	assert.ErrorIs(t, o.NewTensor(tensor.Int32, []int{3}, func(uintptr) error { return refused }).Err(), refused)
	assert.ErrorContains(t, o.NewTensor(tensor.Int32, nil, nil).Err(), "nil")
	assert.ErrorIs(t, o.NewTensor(tensor.Int32, []int{1 << 38}, func(uintptr) error { return nil }).Err(), tensor.ErrOutOfMemory)
	assert.ErrorContains(t, borrow(nil), "nil")
	assert.ErrorIs(t, borrow(freed), tensor.ErrFreed)
	assert.ErrorContains(t, borrow(tensor.Zeros(2).To(cpu)), "is on cpu")
	assert.ErrorIs(t, borrow(tensor.Zeros(2).Take(0, tensor.From([]int64{5}))), tensor.ErrIndex)
	_, err = interop.NewStream(cpu)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}
