package interop_test

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/interop"
	"github.com/weft/weft/tensor"
)

// A process can make only 2,000 C callbacks.
func TestCallsRunInOrder(t *testing.T) {
	o := newOther(t)
	var next, misplaced atomic.Int32
	for i := range int32(2100) {
		require.NoError(t, o.Call(func() {
			if next.Add(1) != i+1 {
				misplaced.Add(1)
			}
		}))
	}
	require.NoError(t, o.Synchronize())
	assert.EqualValues(t, 2100, next.Load())
	assert.Zero(t, misplaced.Load())
}

func done(t *testing.T, e *interop.Event) bool {
	done, err := e.Query()
	require.NoError(t, err)
	return done
}

func TestEventsOrderStreams(t *testing.T) {
	for _, options := range []interop.EventOptions{{}, {Blocking: true}, {Untimed: true}, {External: true}} {
		t.Run(fmt.Sprintf("%+v", options), func(t *testing.T) {
			first, second := newOther(t), newOther(t)
			middle, end := first.event(options), first.event(options)
			assert.True(t, done(t, middle), "before it is recorded")
			require.NoError(t, middle.Synchronize())

			var earlier, inOrder atomic.Bool
			resume := first.stall()
			require.NoError(t, first.Call(func() { earlier.Store(true) }))
			require.NoError(t, first.Record(middle))
			require.NoError(t, second.Wait(middle))
			require.NoError(t, second.Call(func() { inOrder.Store(earlier.Load()) }))
			require.NoError(t, second.Record(end))
			assert.False(t, done(t, end))
			resume()
			require.NoError(t, end.Synchronize())
			assert.True(t, done(t, middle) && done(t, end) && inOrder.Load())
		})
	}
}

func TestEventsTimeWork(t *testing.T) {
	o := newOther(t)
	start, end := o.event(interop.EventOptions{}), o.event(interop.EventOptions{})
	from, to := o.alloc(1<<20), o.alloc(1<<20)
	require.NoError(t, errors.Join(o.Record(start), o.copy(to, from, 1<<20), o.Record(end)))
	elapsed, err := end.Since(start)
	require.NoError(t, err)
	assert.Positive(t, elapsed)
	_, err = o.event(interop.EventOptions{Untimed: true}).Since(start)
	assert.ErrorContains(t, err, "has no time")
}

// A library's call in a Recording is made on a stream that is capturing, as other code's might be.
func TestAnExternalEventIsRecordedByEachLaunchOfAGraph(t *testing.T) {
	o := newOther(t)
	if o.card.Config().Library == nil {
		t.Skip("the device does not capture streams")
	}
	e, from, to := o.event(interop.EventOptions{External: true}), o.alloc(256), o.alloc(256)
	var graph card.Recording
	err := o.card.Do(func() (err error) {
		graph, err = o.card.Driver().Record([]card.Call{{Library: &card.LibraryCall{Queue: func(raw card.Stream, _ []uint64) error {
			capturing, err := interop.StreamOf(nil, raw.Handle())
			return errors.Join(err, raw.CopyOnDevice(uint64(to), uint64(from), 256), capturing.Record(e))
		}}}})
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	require.NoError(t, err)
	for range 2 {
		resume := o.stall()
		require.NoError(t, o.card.Do(func() error { return graph.Launch(o.raw) }))
		assert.False(t, done(t, e))
		resume()
		require.NoError(t, errors.Join(e.Synchronize(), o.Synchronize()))
		assert.True(t, done(t, e))
	}
	require.NoError(t, o.card.Do(graph.Destroy))
}

const exportedVariable = "INTEROP_TEST_EXPORTED"

func TestAnEventOrdersTwoProcesses(t *testing.T) {
	if exported := os.Getenv(exportedVariable); exported != "" {
		devices.SkipSelfCheck() // the parent has passed it, and is waiting
		awaitInChild(t, newOther(t), exported)
		return
	}
	o := newOther(t)
	if os.Getenv("WEFT_TEST_HIPCUDA") != "" {
		t.Skip("the stand-in driver's events stay within a process")
	}
	e := o.event(interop.EventOptions{Interprocess: true})
	exported, err := e.Export()
	require.NoError(t, err)
	resume := o.stallFor(5 * time.Minute) // a busy machine is slow to start the child
	require.NoError(t, o.Record(e))

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), exportedVariable+"="+hex.EncodeToString(exported))
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); resume() {
		said = append(said, lines.Text())
	}
	assert.NoError(t, child.Wait())
	assert.Equal(t, "done before: false\ndone after: true\nPASS", strings.Join(said[:min(3, len(said))], "\n"), "%q", said)
}

func awaitInChild(t *testing.T, o *other, text string) {
	exported, err := hex.DecodeString(text)
	require.NoError(t, err)
	e, err := interop.ImportEvent(nil, exported)
	require.NoError(t, err)
	require.NoError(t, o.Wait(e))
	fmt.Println("done before:", done(t, e))
	require.NoError(t, o.Synchronize())
	fmt.Println("done after:", done(t, e))
	require.NoError(t, e.Close())
}

func TestMisuseIsAnError(t *testing.T) {
	o := newOther(t)
	e := o.event(interop.EventOptions{})
	_, err := e.Export()
	assert.ErrorContains(t, err, "Interprocess")
	_, err = interop.ImportEvent(nil, []byte{1, 2, 3})
	assert.Error(t, err)
	assert.ErrorContains(t, o.Call(nil), "nil")
	assert.ErrorContains(t, o.Record(nil), "nil")

	borrowed, err := interop.StreamOf(nil, o.Handle())
	require.NoError(t, err)
	loan, err := borrowed.Borrow(tensor.Zeros(3))
	require.NoError(t, err)
	require.NoError(t, errors.Join(borrowed.Close(), borrowed.Close(), loan.Return(), e.Close()))
	assert.NoError(t, o.Synchronize(), "its owner can still use it")
	assert.Regexp(t, `^stream_test.go:\d+: Synchronize: the stream is closed`, borrowed.Synchronize())
	assert.ErrorContains(t, o.Wait(e), "the event is closed")
	assert.Zero(t, borrowed.Handle()|e.Handle())
}

func TestZeroValuesDoNotPanic(t *testing.T) {
	for _, s := range []*interop.Stream{nil, {}} {
		_, err := s.Borrow(tensor.Zeros(1))
		for _, err := range []error{err, s.Synchronize(), s.Call(func() {}), s.Wait(new(interop.Event)), s.Wrap(0, tensor.Bool, nil, nil).Err()} {
			assert.ErrorContains(t, err, "not made by this package")
		}
		assert.Nil(t, s.Device())
		assert.NoError(t, errors.Join(s.Close(), new(interop.Event).Close(), new(interop.Loan).Return()))
	}
}
