package cublaslt

import (
	"errors"
	"fmt"
	"math"
	"structs"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec/cuda/internal/driver"
)

// heuristicResult is cublasLtMatmulHeuristicResult_t.
type heuristicResult struct {
	_         structs.HostLayout
	algorithm [8]uint64
	workspace uint64
	status    int32
	_         [5]uint32
}

// Matmul is a Problem with its algorithm chosen. Several goroutines may use it at once.
type Matmul struct {
	handle    Handle
	choice    heuristicResult
	one, zero uint64 // the bits of alpha and beta, in the type that accumulates
	hasBias   bool

	mu                 sync.Mutex // Run writes the bias's address into operation
	operation, a, b, c *descriptor
}

// Prepare chooses the algorithm for p, by heuristics and not by timing, so every run of a program
// chooses the same one. The error is ErrNoAlgorithm if there is none.
func (h Handle) Prepare(p Problem) (*Matmul, error) {
	if err := p.validate(); err != nil {
		return nil, err
	}
	m := &Matmul{
		handle: h, one: uint64(math.Float32bits(1)), hasBias: p.Bias, operation: p.operation(),
		a: p.layout(p.A, p.M, p.K), b: p.layout(p.B, p.K, p.N), c: p.layout(p.result(), p.M, p.N),
	}
	if p.DType == F64 {
		m.one = math.Float64bits(1)
	}
	if err := m.choose(&p); err != nil {
		m.Close()
		return nil, fmt.Errorf("%w: %+v", err, p)
	}
	return m, nil
}

func (m *Matmul) choose(p *Problem) error {
	preference := p.preference()
	defer preference.destroy()
	if err := errors.Join(m.operation.err, m.a.err, m.b.err, m.c.err, preference.err); err != nil {
		return err
	}
	var found int32
	err := call(ltGetHeuristic, uintptr(m.handle), m.operation.handle, m.b.handle, m.a.handle, m.c.handle, m.c.handle,
		preference.handle, 1, uintptr(unsafe.Pointer(&m.choice)), uintptr(unsafe.Pointer(&found)))
	if err == nil && (found == 0 || m.choice.status != 0) {
		return ErrNoAlgorithm
	}
	return err
}

// WorkspaceBytes returns the size of the scratch memory that Run needs, which may be 0.
func (m *Matmul) WorkspaceBytes() int { return int(m.choice.workspace) }

// Run queues the product on s, which may be capturing; it may add several nodes to the graph, and
// the graph does not depend on m afterwards. workspace is aligned to 256 bytes and is not shared
// with work that may run at the same time. bias and workspace may be 0 where there is none.
func (m *Matmul) Run(s driver.Stream, a, b, c, bias, workspace uint64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.operation.handle == 0 {
		return errors.New("the matmul is closed")
	}
	if m.hasBias {
		if set(m.operation, operationBias, bias); m.operation.err != nil {
			return m.operation.err
		}
	}
	return call(ltMatmul, uintptr(m.handle), m.operation.handle, uintptr(unsafe.Pointer(&m.one)),
		uintptr(b), m.b.handle, uintptr(a), m.a.handle, uintptr(unsafe.Pointer(&m.zero)),
		uintptr(c), m.c.handle, uintptr(c), m.c.handle,
		uintptr(unsafe.Pointer(&m.choice.algorithm)), uintptr(workspace), uintptr(m.choice.workspace), uintptr(s))
}

// Close releases m's host memory. It needs no context, and may be called twice.
func (m *Matmul) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range []*descriptor{m.operation, m.a, m.b, m.c} {
		d.destroy()
	}
}
