package driver

import (
	"errors"
	"slices"
	"structs"
	"unsafe"

	"github.com/weft/weft/internal/dynlib"
)

var (
	cuStreamBeginCapture              = functions.Func("cuStreamBeginCapture_v2")
	cuStreamEndCapture                = functions.Func("cuStreamEndCapture")
	cuStreamGetCaptureInfo            = functions.Func("cuStreamGetCaptureInfo_v2")
	cuStreamUpdateCaptureDependencies = functions.Func("cuStreamUpdateCaptureDependencies")
	cuGraphDestroy                    = functions.Func("cuGraphDestroy")
	cuGraphDebugDotPrint              = functions.Func("cuGraphDebugDotPrint")
	cuGraphInstantiate                = functions.Func("cuGraphInstantiateWithFlags")
	cuGraphUpload                     = functions.Func("cuGraphUpload")
	cuGraphLaunch                     = functions.Func("cuGraphLaunch")
	cuGraphExecDestroy                = functions.Func("cuGraphExecDestroy")
	cuGraphExecUpdate                 = functions.Func("cuGraphExecUpdate_v2")
	cuGraphExecKernelNodeSetParams    = functions.Func("cuGraphExecKernelNodeSetParams_v2")
)

// Graph is captured work.
type Graph uintptr

// Node is one operation of a Graph, and lives as long as the Graph does.
type Node uintptr

// GraphExec is a Graph made ready to launch.
type GraphExec uintptr

// CaptureMode says which threads may make calls that are unsafe in a capture, such as MemAlloc.
type CaptureMode uintptr

// The modes of capture.
const (
	CaptureThreadLocal CaptureMode = 1 // all but the capturing thread
	CaptureRelaxed     CaptureMode = 2 // all
)

const (
	captureStatusActive    = 1
	setCaptureDependencies = 1
	dotVerbose             = 1
)

// kernelNodeParams is CUDA_KERNEL_NODE_PARAMS_v2.
type kernelNodeParams struct {
	_           structs.HostLayout
	function    Function
	grid, block [3]uint32
	sharedBytes uint32
	args        *[MaxArgs]*uint64
	_           [3]uintptr // extra, kern and ctx
}

// updateResult is CUgraphExecUpdateResultInfo.
type updateResult struct {
	_ structs.HostLayout
	_ uint32
	_ [2]Node
}

// BeginCapture makes s record work instead of running it.
func (s Stream) BeginCapture(mode CaptureMode) error {
	return callPinned(cuStreamBeginCapture, uintptr(s), uintptr(mode))
}

// EndCapture returns what s recorded. It must be called even if the capture has failed.
func (s Stream) EndCapture() (g Graph, err error) {
	err = call(cuStreamEndCapture, uintptr(s), uintptr(unsafe.Pointer(&g)))
	return g, err
}

// CaptureTail returns the nodes that the next captured operation would follow. Just after a
// Launch, that is the launch's node alone.
func (s Stream) CaptureTail() ([]Node, error) {
	var out struct {
		status uint32
		nodes  *Node
		count  int
	}
	err := call(cuStreamGetCaptureInfo, uintptr(s), uintptr(unsafe.Pointer(&out.status)), 0, 0,
		uintptr(unsafe.Pointer(&out.nodes)), uintptr(unsafe.Pointer(&out.count)))
	if err != nil {
		return nil, err
	}
	if out.status != captureStatusActive {
		return nil, errors.New("the stream is not capturing, or its capture has failed")
	}
	return slices.Clone(unsafe.Slice(out.nodes, out.count)), nil
}

// SetCaptureTail makes the next captured operation follow exactly these nodes, which are distinct.
func (s Stream) SetCaptureTail(nodes []Node) error {
	return call(cuStreamUpdateCaptureDependencies, uintptr(s),
		uintptr(unsafe.Pointer(unsafe.SliceData(nodes))), uintptr(len(nodes)), setCaptureDependencies)
}

// Destroy releases g and its nodes. A GraphExec made from it can still be launched.
func (g Graph) Destroy() error { return callPinned(cuGraphDestroy, uintptr(g)) }

// WriteDot writes g to a file, in Graphviz's format.
func (g Graph) WriteDot(path string) error {
	return call(cuGraphDebugDotPrint, uintptr(g), uintptr(unsafe.Pointer(dynlib.CString(path))), dotVerbose)
}

// Instantiate makes g ready to launch.
func (g Graph) Instantiate() (GraphExec, error) {
	return get[GraphExec](cuGraphInstantiate, uintptr(g), 0)
}

// Upload does ahead of time the set-up that the first Launch would do.
func (e GraphExec) Upload(s Stream) error { return callPinned(cuGraphUpload, uintptr(e), uintptr(s)) }

// Launch queues e.
func (e GraphExec) Launch(s Stream) error { return callPinned(cuGraphLaunch, uintptr(e), uintptr(s)) }

// Destroy releases e once its launches are done.
func (e GraphExec) Destroy() error { return callPinned(cuGraphExecDestroy, uintptr(e)) }

// Update gives e the parameters of g, or returns ErrGraphUpdate if g has another structure.
func (e GraphExec) Update(g Graph) error {
	return call(cuGraphExecUpdate, uintptr(e), uintptr(g), uintptr(unsafe.Pointer(new(updateResult))))
}

// SetKernelParams changes a kernel for later launches of e. The node belongs to the Graph that e
// was instantiated from, which must still exist. l's Cluster and Programmatic are ignored.
func (e GraphExec) SetKernelParams(node Node, l *Launch, args []uint64) error {
	return withFrame(args, func(f *frame) error {
		f.node = kernelNodeParams{
			function: l.Function, grid: dimensions(l.Grid), block: dimensions(l.Block),
			sharedBytes: l.SharedBytes, args: &f.pointers,
		}
		return callPinned(cuGraphExecKernelNodeSetParams, uintptr(e), uintptr(node), uintptr(unsafe.Pointer(&f.node)))
	})
}
