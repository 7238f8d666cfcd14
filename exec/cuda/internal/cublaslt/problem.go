package cublaslt

import (
	"fmt"
	"math"
)

// DType is the element type of all the operands, the bias and the result.
type DType uintptr

// The element types, numbered as cudaDataType is. F16 and BF16 accumulate in float32.
const (
	F32  DType = 0
	F64  DType = 1
	F16  DType = 2
	BF16 DType = 14
)

var elementBytes = map[DType]int{F32: 4, F64: 8, F16: 2, BF16: 2}

// Operand says how a batch of matrices lies in memory. Distances are in elements.
type Operand struct {
	Transposed  bool // element [i,j] is at j*Leading+i, rather than i*Leading+j
	Leading     int
	BatchStride int // 0 uses one matrix for the whole batch
	Align       int // bytes that divide every address given to Run; 0 promises only the element's size
}

// Problem is C[b,m,n] = A[b,m,k]·B[b,k,n], with C contiguous. No dimension is 0.
type Problem struct {
	DType          DType
	Batch, M, N, K int
	A, B           Operand
	CAlign         int  // as Operand.Align
	Bias           bool // then add a contiguous vector of N elements to every row
	BiasAlign      int  // as Operand.Align
	ReLU           bool // then take the maximum with 0
	TF32           bool // let F32 operands be rounded to TensorFloat-32
	MaxWorkspace   int  // the most scratch bytes that the algorithm may use
}

const (
	computeF32  = 68
	computeF64  = 70
	computeTF32 = 77

	epilogueNone = 1
	epilogueReLU = 2
	epilogueBias = 4

	operationTransposeA = 3
	operationTransposeB = 4
	operationEpilogue   = 7
	operationBias       = 8
	transposed          = 1

	layoutBatchCount  = 5
	layoutBatchStride = 6

	preferenceMaxWorkspace = 1
	preferenceReductions   = 3
	preferenceAlignA       = 5
	preferenceAlignB       = 6
	preferenceAlignC       = 7
	preferenceAlignD       = 8
	reduceInComputeType    = 2
)

func (p *Problem) validate() error {
	switch {
	case elementBytes[p.DType] == 0 || min(p.Batch, p.M, p.N, p.K) < 1 || p.MaxWorkspace < 0:
		return fmt.Errorf("invalid matmul %+v", *p)
	case max(p.Batch, p.M, p.N, p.K, p.A.Leading, p.B.Leading) > math.MaxInt32,
		min(p.A.BatchStride, p.B.BatchStride) < 0,
		!p.A.holds(p.M, p.K), !p.B.holds(p.K, p.N):
		return fmt.Errorf("%w: %+v", ErrNoAlgorithm, *p)
	}
	return nil
}

// stored returns how many contiguous lines hold a rows×columns matrix, and their length.
func (o Operand) stored(rows, columns int) (lines, length int) {
	if o.Transposed {
		return columns, rows
	}
	return rows, columns
}

// holds reports whether the lines do not overlap, as cuBLASLt demands.
func (o Operand) holds(rows, columns int) bool {
	lines, length := o.stored(rows, columns)
	return lines == 1 || o.Leading >= length
}

// alignment returns the power of two, at most 256, that divides the address of every matrix of o.
func (p *Problem) alignment(o Operand) uint32 {
	size := elementBytes[p.DType]
	bits := 256 | max(o.Align, size)
	if p.Batch > 1 {
		bits |= o.BatchStride * size
	}
	return uint32(bits & -bits)
}

func (p *Problem) result() Operand {
	return Operand{Leading: p.N, BatchStride: p.M * p.N, Align: p.CAlign}
}

// cuBLASLt is column-major, so it sees each row-major matrix as its transpose, and is asked for
// Cᵀ = Bᵀ·Aᵀ: its A is our B, and its bias, which is per row, is ours per column.

func (p *Problem) layout(o Operand, rows, columns int) *descriptor {
	lines, length := o.stored(rows, columns)
	d := layoutKind.build([4]uintptr{uintptr(p.DType), uintptr(length), uintptr(lines), uintptr(max(o.Leading, length))})
	if p.Batch > 1 {
		set(d, layoutBatchCount, uint32(p.Batch))
		set(d, layoutBatchStride, uint64(o.BatchStride))
	}
	return d
}

func (p *Problem) operation() *descriptor {
	compute, scale := uintptr(computeF32), F32
	if p.DType == F64 {
		compute, scale = computeF64, F64
	} else if p.DType == F32 && p.TF32 {
		compute = computeTF32
	}
	d := operationKind.build([4]uintptr{compute, uintptr(scale)})
	if p.B.Transposed {
		set(d, operationTransposeA, uint32(transposed))
	}
	if p.A.Transposed {
		set(d, operationTransposeB, uint32(transposed))
	}
	var epilogue uint32
	if p.ReLU {
		epilogue |= epilogueReLU
	}
	if p.Bias {
		epilogue |= epilogueBias
		// The heuristics read only the alignment of this address; Run sets the real one.
		set(d, operationBias, uint64(p.alignment(Operand{Align: p.BiasAlign})))
	}
	set(d, operationEpilogue, max(epilogue, epilogueNone))
	return d
}

func (p *Problem) preference() *descriptor {
	d := preferenceKind.build([4]uintptr{})
	set(d, preferenceMaxWorkspace, uint64(p.MaxWorkspace))
	// The other ways to split K round partial sums to the output's type.
	set(d, preferenceReductions, uint32(reduceInComputeType))
	set(d, preferenceAlignA, p.alignment(p.B))
	set(d, preferenceAlignB, p.alignment(p.A))
	set(d, preferenceAlignC, p.alignment(p.result()))
	set(d, preferenceAlignD, p.alignment(p.result()))
	return d
}
