package exec

import (
	"errors"

	"github.com/weft/weft/graph"
)

// ErrOutOfMemory is wrapped by the error of an allocation that did not fit.
var ErrOutOfMemory = errors.New("out of memory")

// Alignment is the least alignment, in bytes, of memory that a Queue's plans are given.
// On other back ends an input may be aligned only to its element size.
const Alignment = 256

// MappedBytes is the size up to which a Queue's inputs and outputs pass through
// host memory that the device can address, which saves a copy each way.
const MappedBytes = 4096

// Memory is a range of bytes that a device can address.
type Memory struct {
	Addr uintptr // for a Queue's kernels
	Host []byte  // nil if the host cannot address it
}

// Slice returns part of m.
func (m Memory) Slice(offset, size int) Memory {
	if m.Host != nil {
		m.Host = m.Host[offset : offset+size : offset+size]
	}
	m.Addr += uintptr(offset)
	return m
}

// Backend is a kind of device. Unless it is also a Queue, it computes in host
// memory and has finished when Launch returns. Its methods are called concurrently.
type Backend interface {
	// Describe names the hardware.
	Describe() string
	// Load prepares a program that has no Check nodes.
	Load(p *graph.Program) (Executable, error)
	// Alloc returns uninitialised memory.
	Alloc(bytes int) (Memory, error)
	// Free releases what Alloc returned, once work in flight is done with it.
	Free(Memory)
}

// Queue is a Backend with memory of its own, which does work later, in the order given.
type Queue interface {
	Backend
	Stream // number 0
	// Capacity is the size of that memory in bytes.
	Capacity() int
	// AllocMapped returns host memory that kernels can address. It is never freed.
	AllocMapped(bytes int) (Memory, error)
}

// Stream is a line of a Queue's work.
type Stream interface {
	// Upload has finished with src when it returns.
	Upload(dst Memory, src []byte) error
	// Download has filled dst when it returns.
	Download(dst []byte, src Memory) error
	Copy(dst, src Memory, bytes int) error
	// Fence marks the end of the work given so far.
	Fence() (Fence, error)
}

// MaxStreams is the most streams that a Parallel is asked for.
const MaxStreams = 16

// Parallel is a Queue with further streams, whose work has no order but what Await gives it.
type Parallel interface {
	Queue
	// OpenStream makes the stream with the next number, from 1 up. Its calls do not overlap.
	OpenStream() (Stream, error)
	// Await holds back a stream's later work until the fence is reached. It does not wait.
	Await(stream int, f Fence) error
}

// Fence is a point in a Stream's work.
type Fence interface {
	Wait() error
}

// Executable is a loaded program.
type Executable interface {
	// ArenaBytes is the scratch memory that a launch needs.
	ArenaBytes() int
	// Launches is the number of kernels and library calls in one launch.
	Launches() int
	// Launch runs the program. Calls are concurrent, except on one Stream. On a
	// Queue, a mapped output's elements must each be written exactly once.
	Launch(*Bindings) error
	Close()
}

// Bindings are a launch's arguments. An output that overwrites an input has that input's memory.
// An input that is only gathered from may end after the last element that is taken.
type Bindings struct {
	Inputs, Outputs []Memory
	Arena           Memory
	Scalars         []graph.Bits
	Stream          int // of a Parallel

	// For Derived, by input.
	sources     []*Buffer
	overwritten []bool
}
