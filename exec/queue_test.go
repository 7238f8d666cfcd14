package exec_test

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// lazyQueue does no work until the host waits for it, so it is as far behind as a device can be.
type lazyQueue struct {
	capacity int

	mu      sync.Mutex
	regions map[uintptr][]byte // by the high bits of an address
	work    []func()
	done    int

	allocated, allocs, mappedAllocs, mostPending int
	inputs                                       []exec.Memory // the first of each launch
}

const regionShift = 24

func newQueue(capacity int) (*lazyQueue, *exec.Device) {
	q := &lazyQueue{capacity: capacity, regions: map[uintptr][]byte{}}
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
	_ = q.later(func() {
		q.allocated -= len(q.at(m))
		delete(q.regions, m.Addr>>regionShift)
	}).Wait()
}

func (q *lazyQueue) Upload(dst exec.Memory, src []byte) error {
	src = slices.Clone(src)
	q.later(func() { copy(q.at(dst), src) })
	return nil
}

func (q *lazyQueue) Download(dst []byte, src exec.Memory) error {
	return q.later(func() { copy(dst, q.at(src)) }).Wait()
}

func (q *lazyQueue) Copy(dst, src exec.Memory, size int) error {
	q.later(func() { copy(q.at(dst), q.at(src)[:size]) })
	return nil
}

func (q *lazyQueue) Fence() (exec.Fence, error) { return q.later(func() {}), nil }

// later queues work and returns the fence after it.
func (q *lazyQueue) later(work func()) lazyFence {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.work = append(q.work, work)
	q.mostPending = max(q.mostPending, len(q.work)-q.done)
	return lazyFence{q, len(q.work)}
}

type lazyFence struct {
	*lazyQueue
	position int
}

func (f lazyFence) Wait() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ; f.done < f.position; f.done++ {
		f.work[f.done]()
	}
	return nil
}

func (q *lazyQueue) Load(p *graph.Program) (exec.Executable, error) { return increment{q, p}, nil }

// increment makes each byte of each output one more than the first byte of the first input.
type increment struct {
	queue   *lazyQueue
	program *graph.Program
}

func (increment) ArenaBytes() int { return 0 }
func (increment) Launches() int   { return 1 }
func (increment) Close()          {}

func (e increment) Launch(b *exec.Bindings) error {
	q, input, outputs := e.queue, b.Inputs[0], slices.Clone(b.Outputs)
	q.inputs = append(q.inputs, input)
	q.later(func() {
		next := q.at(input)[0] + 1
		for i, n := range e.program.Outputs {
			copy(q.at(outputs[i]), bytes.Repeat([]byte{next}, n.Bytes()))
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
