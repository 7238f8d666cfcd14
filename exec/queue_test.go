package exec_test

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// lazyQueue does no work until the host or another stream waits for it, so it is as far behind as a device can be.
type lazyQueue struct {
	lazyStream
	capacity int
	onWait   func()
	closed   atomic.Int32 // executables

	mu      sync.Mutex
	regions map[uintptr][]byte // by the high bits of an address
	streams []*lazyStream

	allocated, allocs, mappedAllocs, mostPending int
	inputs                                       []exec.Memory // the first of each launch
	launchedOn                                   []int
}

const regionShift = 24

func newQueue(capacity int) (*lazyQueue, *exec.Device) {
	q := &lazyQueue{capacity: capacity, regions: map[uintptr][]byte{}, onWait: func() {}}
	q.queue, q.streams = q, []*lazyStream{&q.lazyStream}
	return q, exec.NewDevice("lazy", q)
}

func (q *lazyQueue) Describe() string { return "a lazy queue" }
func (q *lazyQueue) Capacity() int    { return q.capacity }

func (q *lazyQueue) region(size int) (uintptr, []byte) {
	number := uintptr(1 + q.allocs + q.mappedAllocs)
	q.regions[number] = make([]byte, size)
	return number << regionShift, q.regions[number]
}

func (q *lazyQueue) at(m exec.Memory) []byte {
	return q.regions[m.Addr>>regionShift][m.Addr%(1<<regionShift):]
}

func (q *lazyQueue) Alloc(size int) (exec.Memory, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.allocated+size > q.capacity {
		return exec.Memory{}, exec.ErrOutOfMemory
	}
	q.allocated, q.allocs = q.allocated+size, q.allocs+1
	addr, _ := q.region(size)
	return exec.Memory{Addr: addr}, nil
}

func (q *lazyQueue) AllocMapped(size int) (exec.Memory, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.mappedAllocs++
	addr, host := q.region(size)
	return exec.Memory{Addr: addr, Host: host}, nil
}

func (q *lazyQueue) Free(m exec.Memory) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range q.streams {
		lazyFence{s, len(s.work)}.reach()
	}
	q.allocated -= len(q.at(m))
	delete(q.regions, m.Addr>>regionShift)
}

type lazyStream struct {
	queue *lazyQueue
	work  []func()
	done  int
}

func (s *lazyStream) Upload(dst exec.Memory, src []byte) error {
	src = slices.Clone(src)
	s.later(func() { copy(s.queue.at(dst), src) })
	return nil
}

func (s *lazyStream) Download(dst []byte, src exec.Memory) error {
	return s.later(func() { copy(dst, s.queue.at(src)) }).Wait()
}

func (s *lazyStream) Copy(dst, src exec.Memory, size int) error {
	s.later(func() { copy(s.queue.at(dst), s.queue.at(src)[:size]) })
	return nil
}

func (s *lazyStream) Fence() (exec.Fence, error) { return s.later(func() {}), nil }

// later queues work and returns the fence after it.
func (s *lazyStream) later(work func()) lazyFence {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	s.work = append(s.work, work)
	q.mostPending = max(q.mostPending, len(s.work)-s.done)
	return lazyFence{s, len(s.work)}
}

type lazyFence struct {
	stream   *lazyStream
	position int
}

func (f lazyFence) Wait() error {
	q := f.stream.queue
	q.onWait()
	q.mu.Lock()
	defer q.mu.Unlock()
	f.reach()
	return nil
}

func (f lazyFence) reach() {
	for s := f.stream; s.done < f.position; s.done++ {
		s.work[s.done]()
	}
}

func (q *lazyQueue) OpenStream() (exec.Stream, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := &lazyStream{queue: q}
	q.streams = append(q.streams, s)
	return s, nil
}

func (q *lazyQueue) Await(stream int, f exec.Fence) error {
	q.stream(stream).later(f.(lazyFence).reach)
	return nil
}

func (q *lazyQueue) stream(number int) *lazyStream {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.streams[number]
}

func (q *lazyQueue) Load(p *graph.Program) (exec.Executable, error) { return increment{q, p}, nil }

// increment makes each byte of each output one more than the first byte of the first input.
type increment struct {
	queue   *lazyQueue
	program *graph.Program
}

func (increment) ArenaBytes() int { return 0 }
func (increment) Launches() int   { return 1 }
func (e increment) Close() {
	e.queue.closed.Add(1)
}

func (e increment) Launch(b *exec.Bindings) error {
	q, input, outputs := e.queue, b.Inputs[0], slices.Clone(b.Outputs)
	q.mu.Lock()
	q.inputs, q.launchedOn = append(q.inputs, input), append(q.launchedOn, b.Stream)
	q.mu.Unlock()
	q.stream(b.Stream).later(func() {
		next := q.at(input)[0] + 1
		for i, n := range e.program.Outputs {
			to := q.at(outputs[i])
			if outputs[i].Host == nil {
				copy(to, bytes.Repeat([]byte{next}, n.Bytes()))
				continue
			}
			for at := 0; at < n.Bytes(); at += 4 { // the host may be watching
				atomic.StoreUint32((*uint32)(unsafe.Pointer(&to[at])), 0x01010101*uint32(next))
			}
		}
	})
	return nil
}

// planOf returns a plan with one input and outputs of those sizes in bytes.
func planOf(t *testing.T, d *exec.Device, overwrites map[int]int, sizes ...int) *exec.Plan {
	plan, err := d.Plan(fmt.Append(nil, overwrites, sizes), func() *graph.Program {
		p := &graph.Program{Inputs: 1, Overwrites: overwrites}
		for i, size := range sizes {
			p.Nodes = append(p.Nodes, graph.Fill(graph.Uint32, graph.Shape{size / 4}, 0))
			p.Nodes[i].Index = int32(i)
		}
		p.Outputs = p.Nodes
		return p
	})
	require.NoError(t, err)
	return plan
}
