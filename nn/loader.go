package nn

import (
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/weft/weft/tensor"
)

const (
	// lookahead is how many batches are gathered before they are needed. A step that
	// writes Vars waits for its inputs' indices to be checked, and by then they have been.
	lookahead = 4
	// shuffleSalt keeps a loader's draws apart from those of a generator with the same seed.
	shuffleSalt = 0x9e3779b97f4a7c15
)

// Loader cuts a data set into shuffled batches, on the device. A batch depends
// only on the seed and its number, so a resumed run needs to remember only that number.
type Loader[B any] struct {
	// DropLast leaves out an epoch's last batch if it is short, which saves compiling a step for it.
	DropLast bool

	data   B
	size   int
	rows   int
	seed   uint64
	gather *tensor.Func[gathering[B], B]
	err    error
}

type gathering[B any] struct {
	data          B
	order, offset *tensor.Tensor
	rows          int
}

// NewLoader returns a loader of batches with size rows. B is a *Tensor, or a
// slice or struct of them, and their first axes must have one length.
func NewLoader[B any](data B, size int, seed uint64) *Loader[B] {
	l := &Loader[B]{size: size, rows: -1, seed: seed}
	var failed *tensor.Tensor
	l.data = mapTensors(data, func(t *tensor.Tensor) *tensor.Tensor {
		if failed == nil && (t.Dim(0) == 0 || l.rows >= 0 && t.Dim(0) != l.rows) {
			failed = tensor.Fail("NewLoader", errors.New("the tensors' first axes must have one length, above 0"), t)
		}
		l.rows = t.Dim(0)
		return t
	})
	if failed == nil && (l.rows < 0 || size < 1) {
		failed = tensor.Fail("NewLoader", fmt.Errorf("it needs tensors and a batch size above 0, not %T and %d", data, size))
	}
	if failed != nil {
		l.err = failed.Err()
	}
	l.gather = tensor.Compile(func(_ *tensor.Tx, g gathering[B]) B {
		rows := g.order.SliceAt(0, g.offset, g.rows)
		return mapTensors(g.data, func(t *tensor.Tensor) *tensor.Tensor { return t.Take(0, rows) })
	})
	return l
}

// Err says why l has no batches, if it has none.
func (l *Loader[B]) Err() error {
	switch {
	case l == nil || l.gather == nil:
		return tensor.Fail("Loader", errors.New("it is nil, or was not made by NewLoader")).Err()
	case l.err == nil && l.DropLast && l.rows < l.size:
		return tensor.Fail("Loader", fmt.Errorf("with DropLast, %d rows make no batch of %d", l.rows, l.size)).Err()
	}
	return l.err
}

// Len returns the number of batches in an epoch. If Err is not nil, that is one batch, which carries the error.
func (l *Loader[B]) Len() int {
	switch {
	case l.Err() != nil:
		return 1
	case l.DropLast:
		return l.rows / l.size
	}
	return (l.rows-1)/l.size + 1
}

// Epoch yields the batches of one pass over the data. Each epoch has an order of its own.
func (l *Loader[B]) Epoch(epoch int) iter.Seq[B] {
	return func(yield func(B) bool) {
		for _, batch := range l.Steps(epoch*l.Len(), (epoch+1)*l.Len()) {
			if !yield(batch) {
				return
			}
		}
	}
}

// Steps yields the batches numbered from first up to but not including end, counting
// on from one epoch to the next. If one cannot be made, its tensors carry the error.
func (l *Loader[B]) Steps(first, end int) iter.Seq2[int, B] {
	return func(yield func(int, B) bool) {
		var ahead []B
		var order *tensor.Tensor
		for step, next := first, first; step < end; step++ {
			for ; next < end && len(ahead) <= lookahead; next++ {
				ahead = append(ahead, l.batch(next, &order))
			}
			if !yield(step, ahead[0]) {
				return
			}
			ahead = append(ahead[:0], ahead[1:]...)
		}
	}
}

// batch starts to gather a batch. order is kept from one call to the next.
func (l *Loader[B]) batch(step int, order **tensor.Tensor) (batch B) {
	err := l.Err()
	if err == nil && step < 0 {
		err = fmt.Errorf("there is no batch %d", step)
	}
	if err == nil {
		epoch, offset := step/l.Len(), step%l.Len()*l.size
		if *order == nil || offset == 0 {
			r := tensor.NewRand(0)
			r.SetState(tensor.RandState{Seed: l.seed ^ shuffleSalt, Draws: uint64(epoch)})
			*order = r.Permutation(l.rows)
		}
		batch, err = l.gather.Run(gathering[B]{l.data, *order, tensor.Scalar(offset), min(l.size, l.rows-offset)})
	}
	if err != nil && l != nil {
		return mapTensors(l.data, func(*tensor.Tensor) *tensor.Tensor { return tensor.Fail("Loader", err) })
	}
	return batch
}

// mapTensors returns a copy of value with f applied to each tensor that is not nil.
func mapTensors[B any](value B, f func(*tensor.Tensor) *tensor.Tensor) B {
	var visit func(v reflect.Value)
	visit = func(v reflect.Value) {
		v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // so that unexported fields can be set too
		switch v.Kind() {
		case reflect.Pointer:
			if t, _ := v.Interface().(*tensor.Tensor); t != nil {
				v.Set(reflect.ValueOf(f(t)))
			}
		case reflect.Slice:
			v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
			fallthrough
		case reflect.Array:
			for i := range v.Len() {
				visit(v.Index(i))
			}
		case reflect.Struct:
			for _, field := range v.Fields() {
				visit(field)
			}
		}
	}
	visit(reflect.ValueOf(&value).Elem())
	return value
}
