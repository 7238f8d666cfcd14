package cudalike

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib"
)

// recording is a captured graph and its instance. The graph is kept because its nodes name those of the instance.
type recording struct {
	driver          *Driver
	graph, instance uintptr
	nodes           []uintptr // of each call that is a kernel
	updates         int
}

// Record implements card.Driver.
func (d *Driver) Record(calls []card.Call) (card.Recording, error) {
	r := &recording{driver: d}
	var err error
	if r.graph, r.nodes, err = d.capture(calls); err != nil {
		return nil, err
	}
	if r.instance, err = Get[uintptr](d.API, d.instantiate, r.graph, 0); err != nil {
		return nil, errors.Join(err, d.CallPinned(d.graphDestroy, r.graph))
	}
	return r, nil
}

func (r *recording) Launch(s card.Stream) error {
	if r.driver.EnterToLaunch {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := r.driver.Enter(); err != nil {
			return err
		}
	}
	return r.driver.CallPinned(r.driver.graphLaunch, r.instance, s.Handle())
}

func (r *recording) Update(calls []card.Call, changed []int) error {
	d, recapture := r.driver, false
	for _, i := range changed {
		// A library's own kernels can be given new addresses only by calling it again.
		recapture = recapture || calls[i].Library != nil
	}
	if r.updates += len(changed); recapture {
		r.updates += len(calls)
	}
	if d.MaxUpdates > 0 && r.updates > d.MaxUpdates {
		return card.ErrRecordAgain
	}
	if recapture {
		graph, _, err := d.capture(calls)
		if err != nil {
			return err
		}
		// CUDA says why it failed in one struct, and HIP in two results. Neither is read.
		why := new([4]uintptr)
		err = d.Call(d.execUpdate, r.instance, graph, uintptr(unsafe.Pointer(why)), uintptr(unsafe.Pointer(&why[3])))
		return errors.Join(err, d.CallPinned(d.graphDestroy, graph))
	}
	for _, i := range changed {
		if err := d.SetNode(r.instance, r.nodes[i], &calls[i].Launch, calls[i].Args); err != nil {
			return err
		}
	}
	return nil
}

func (r *recording) WriteDot(path string) error {
	return r.driver.Call(r.driver.graphDot, r.graph, uintptr(unsafe.Pointer(dynlib.CString(path))), dotVerbose)
}

func (r *recording) Destroy() error {
	d := r.driver
	return d.Quietly(func() error {
		return errors.Join(d.CallPinned(d.execDestroy, r.instance), d.CallPinned(d.graphDestroy, r.graph))
	})
}

// capture returns a graph of calls, and each kernel's node.
func (d *Driver) capture(calls []card.Call) (graph uintptr, nodes []uintptr, err error) {
	d.quiet.Lock()
	defer d.quiet.Unlock()
	if d.capturing == nil {
		if d.capturing, err = d.NewStream(); err != nil {
			return 0, nil, err
		}
	}
	s := d.capturing
	if err := d.CallPinned(d.beginCapture, s.Handle(), captureRelaxed); err != nil {
		return 0, nil, err
	}
	nodes, err = d.queueCaptured(s, calls)
	if endErr := d.Call(d.endCapture, s.Handle(), uintptr(unsafe.Pointer(&graph))); endErr != nil {
		d.capturing = nil // it may still be capturing
		return 0, nil, errors.Join(err, endErr, s.Destroy())
	}
	if err != nil {
		return 0, nil, errors.Join(err, d.CallPinned(d.graphDestroy, graph))
	}
	return graph, nodes, nil
}

// queueCaptured makes each call follow exactly those that it must, so that the others are parallel branches.
func (d *Driver) queueCaptured(s card.Stream, calls []card.Call) ([]uintptr, error) {
	nodes, ends := make([]uintptr, len(calls)), make([][]uintptr, len(calls))
	for i := range calls {
		var err error
		if !d.Chains {
			var before []uintptr
			for _, j := range calls[i].After {
				before = append(before, ends[j]...)
			}
			err = d.Call(d.setCaptureTail, s.Handle(), uintptr(unsafe.Pointer(unsafe.SliceData(before))), uintptr(len(before)), setDependencies)
		}
		if err == nil {
			err = calls[i].Queue(s)
		}
		if err == nil {
			ends[i], err = d.captureTail(s)
		}
		if err != nil {
			return nil, err
		}
		nodes[i] = ends[i][0]
	}
	return nodes, nil
}

// captureTail returns the nodes that the next captured operation would follow. Just after a kernel, that is its node alone.
func (d *Driver) captureTail(s card.Stream) ([]uintptr, error) {
	var out struct {
		status uint32
		nodes  *uintptr
		count  int
	}
	err := d.Call(d.captureInfo, s.Handle(), uintptr(unsafe.Pointer(&out.status)), 0, 0,
		uintptr(unsafe.Pointer(&out.nodes)), uintptr(unsafe.Pointer(&out.count)))
	if err != nil {
		return nil, err
	}
	if out.status != captureActive || out.count == 0 {
		return nil, errors.New("the capture of a graph has failed")
	}
	return slices.Clone(unsafe.Slice(out.nodes, out.count)), nil
}
