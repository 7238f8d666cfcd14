package card

import (
	"errors"
	"time"

	"github.com/weft/weft/kernels/gpu"
)

// ErrFatal is wrapped by a Driver's error when the card can do no more work in this process.
// A Device then gives that error to every later call.
var ErrFatal = errors.New("the GPU has failed, and cannot be used again until the program restarts")

// ErrRecordAgain is how Recording.Update asks to be replaced by a new recording.
var ErrRecordAgain = errors.New("the recording cannot be updated")

// Driver is one card, as its vendor's library presents it. Its methods, and those of what it
// returns, are called concurrently, each on a locked thread that has called Enter.
//
// An error wraps exec.ErrOutOfMemory, ErrFatal or errors.ErrUnsupported where one applies. A call
// that fails returns nil and leaves nothing to release. Nothing is freed or destroyed while queued work needs it,
// except that an Event may be.
type Driver interface {
	// Enter makes this the calling thread's card.
	Enter() error

	// Alloc returns device memory, aligned to exec.Alignment.
	Alloc(bytes int) (address uint64, err error)
	Free(address uint64) error
	// AllocHost returns pinned host memory, and the address at which kernels see it.
	// It is aligned as Alloc's is, and coherent: the host polls it for results.
	AllocHost(bytes int) (host []byte, address uint64, err error)
	FreeHost(host []byte) error
	// Extent returns how many bytes from address on are allocated and in reach of the card's
	// kernels, whoever allocated them. It is an error if there are none.
	Extent(address uint64) (bytes int, err error)

	NewStream() (Stream, error)
	// StreamOf wraps a stream that other code made. It is never destroyed.
	StreamOf(handle uintptr) (Stream, error)
	NewEvent(EventOptions) (Event, error)
	// ImportEvent opens what Event.Export returned in another process.
	ImportEvent(exported []byte) (Event, error)

	// LoadModule loads what the Compiler returned.
	LoadModule(image []byte) (Module, error)
	// Record prepares calls to be launched together, many times. It keeps no part of calls.
	Record(calls []Call) (Recording, error)

	// Close releases what the driver made for itself. It is the last call.
	Close() error
}

// Stream does work in the order given. Each call returns once its work is queued.
type Stream interface {
	// Handle is the vendor's own.
	Handle() uintptr
	// Launch takes 8 bytes for each of the kernel's parameters. It does not keep args.
	Launch(l *Launch, args []uint64) error
	// CopyToDevice and CopyToHost take parts of what AllocHost returned; see also Config.DirectDownloadBytes.
	CopyToDevice(dst uint64, src []byte) error
	CopyToHost(dst []byte, src uint64) error
	CopyOnDevice(dst, src uint64, bytes int) error
	// Record makes e stand for the work queued so far, whatever it stood for before.
	Record(e Event) error
	// Wait holds later work back until what e stands for now is done.
	Wait(e Event) error
	// Call runs f on the host after earlier work and before later work. f does not use the card.
	Call(f func()) error
	Synchronize() error
	Destroy() error
}

// EventOptions are the kinds of Event.
type EventOptions struct {
	Blocking     bool // Synchronize sleeps rather than spins
	Untimed      bool // cheaper, but no use to Since
	Interprocess bool // Export works; it is also Untimed
	// External makes recording or awaiting it, in a stream that other code is capturing, a node of that graph.
	External bool
}

// Event is a point in a Stream. One that was never recorded is done.
type Event interface {
	// Handle is the vendor's own.
	Handle() uintptr
	Query() (done bool, err error)
	Synchronize() error
	// Since returns the card's time from start, which is done, as this is.
	Since(start Event) (time.Duration, error)
	Export() ([]byte, error)
	Destroy() error
}

// Module is loaded device code.
type Module interface {
	// Function finds a kernel, and allows its launches that much shared memory.
	Function(name string, sharedBytes int) (Function, error)
	// Unload also releases its functions.
	Unload() error
}

// Function is a kernel, in whatever form its Driver likes.
type Function any

// Launch is a call of a kernel, all but its arguments. No dimension is 0.
type Launch struct {
	Function    Function
	Grid, Block [3]uint32 // blocks, and the threads of each
	SharedBytes uint32
	Cluster     [3]uint32 // blocks to a cluster, or all 0; only NVIDIA's cards have them
	// Early allows the kernel to start before those that it follows have ended, since it runs gpu.Dialect.AwaitEarlier.
	Early bool
	// TensorMaps are a gpu.Kernel's, which only a target with Pipelines has.
	TensorMaps []gpu.TensorMap
}

// Call is one step of a Recording: a kernel, or else a library's work.
type Call struct {
	Launch
	Library *LibraryCall
	Args    []uint64
	After   []int // the earlier calls that must end first; there is no other order
}

// Queue puts c on a stream, which may be capturing.
func (c *Call) Queue(s Stream) error {
	if c.Library != nil {
		return c.Library.Queue(s, c.Args)
	}
	return s.Launch(&c.Launch, c.Args)
}

// Recording is a plan's calls as one graph or command list. Its methods do not overlap. It may also
// have WriteDot(path string) error, which describes it in Graphviz's format.
type Recording interface {
	// Launch queues all the calls, after the stream's earlier work and before its later work. Earlier
	// launches may still be in flight. For speed it is first tried without Driver.Enter; if that
	// fails, nothing may have been queued.
	Launch(Stream) error
	// Update is given the same calls, of which those in changed have new Args. Launches that are
	// already queued keep the old ones. After an error, the recording is not launched again.
	Update(calls []Call, changed []int) error
	Destroy() error
}
