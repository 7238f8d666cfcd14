package gpu

import _ "embed" // the prelude

//go:embed types.cuh
var cppTypes string

//go:embed prelude.cuh
var cudaPrelude string

// CUDA needs no headers. It must be compiled with --fmad=false, since the planner decides what fuses.
var CUDA = &Dialect{
	Prelude:            cppTypes + cudaPrelude + helpers,
	Kernel:             `extern "C" __global__ void __launch_bounds__(256)`,
	BoundedKernel:      `extern "C" __global__ void __launch_bounds__(%d, %d)`,
	Function:           "__device__ __forceinline__ void",
	Thread:             "threadIdx.x",
	Block:              "blockIdx.x",
	Shared:             "extern __shared__ __align__(16) u8 shared[];",
	Barrier:            "__syncthreads();",
	AwaitAlone:         "await_alone();",
	AwaitEarlier:       "await_earlier();",
	Vector:             "Vector<%s, %d>",
	Element:            "%s.at[%v]",
	MakeVector:         "%s{{%s}}",
	LoadOnce:           "load_once(&%s)",
	LoadWithNeighbours: "load_with_neighbours(&%s)",
	CopyAhead:          "copy_ahead(&%s, &%s);",
	AwaitCopies:        "await_copies_ahead();",
	ShuffleXor:         "__shfl_xor_sync(0xffffffffu, %s, %v)",
	ShuffleFrom:        "__shfl_sync(0xffffffffu, %s, %s)",
	LoadFragment:       "load_fragment<%t>(%s)",
	MultiplyFragments:  "multiply_%v(%s, %s, %s, %s, %s, %s, %s);",
	MultiplyDoubles:    "multiply_doubles(%s, %s, %s, %s, %s, %s, %s, %s, %s, %s);",
	Agreeing:           "agreeing(%s)",
	CountBits:          "__popc(%s)",
	WarpBarrier:        "__syncwarp();",
	Increment:          "atomicAdd(%s, 1u);",
	ShuffleUp:          "__shfl_up_sync(0xffffffffu, %s, %v)",
}
