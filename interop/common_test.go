package interop_test

import (
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/bridge"
	"github.com/weft/weft/interop"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/test/hipcuda"
	"github.com/weft/weft/test/intel/audit"
)

func TestMain(m *testing.M) { os.Exit(audit.Intel(hipcuda.Main(m))) }

// other plays the other code, by calling the driver for itself.
type other struct {
	*interop.Stream
	t    *testing.T
	card *card.Device
	raw  card.Stream
}

func newOther(t *testing.T) *other {
	s, err := interop.NewStream(nil)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	o := &other{Stream: s, t: t, card: bridge.Device(s.Device()).Backend().(*card.Device)}
	o.raw, err = o.card.Driver().StreamOf(s.Handle())
	require.NoError(t, err)
	return o
}

func (o *other) alloc(bytes int) uintptr {
	m, err := o.card.Alloc(bytes)
	require.NoError(o.t, err)
	o.t.Cleanup(func() {
		require.NoError(o.t, o.Synchronize())
		o.card.Free(m)
	})
	return m.Addr
}

func (o *other) copy(dst, src uintptr, bytes int) error {
	return o.card.Do(func() error { return o.raw.CopyOnDevice(uint64(dst), uint64(src), bytes) })
}

// stall holds the stream's later work back until resume is called, or for 3 s, since a driver may wait for the whole card.
func (o *other) stall() (resume func()) { return o.stallFor(3 * time.Second) }

func (o *other) stallFor(limit time.Duration) (resume func()) {
	gate := make(chan struct{})
	require.NoError(o.t, o.Call(func() { <-gate }))
	resume = sync.OnceFunc(func() { close(gate) })
	o.t.Cleanup(resume)
	time.AfterFunc(limit, resume)
	return resume
}

func (o *other) event(options interop.EventOptions) *interop.Event {
	e, err := interop.NewEvent(o.Device(), options)
	if errors.Is(err, errors.ErrUnsupported) {
		o.t.Skip(err)
	}
	require.NoError(o.t, err)
	o.t.Cleanup(func() { require.NoError(o.t, e.Close()) })
	return e
}

// ramp returns from, from+1, ..., both in a slice and as work for the device.
func ramp(count int, from int32) ([]int32, *tensor.Tensor) {
	values := make([]int32, count)
	for i := range values {
		values[i] = from + int32(i)
	}
	return values, tensor.Arange(count).Cast(tensor.Int32).Add(tensor.Scalar(from))
}

func read(t *testing.T, x *tensor.Tensor) []int32 {
	values, err := tensor.Read[int32](x)
	require.NoError(t, err)
	return values
}
