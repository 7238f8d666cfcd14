package gpu

import _ "embed" // the prelude

//go:embed prelude.cl
var openCLPrelude string

// SubGroup is the Warp of a Target whose dialect is OpenCL. Every Intel GPU has sub-groups of this size.
const SubGroup = 16

// OpenCL must be compiled as OpenCL C 2.0, whose pointers need name no address space.
var OpenCL = &Dialect{
	Prelude:            openCLPrelude + helpers,
	Kernel:             "kernel __attribute__((intel_reqd_sub_group_size(16))) void",
	Function:           "static inline __attribute__((always_inline)) void",
	Table:              "global",
	Rolled:             true,
	Thread:             "(u32)get_local_id(0)",
	Block:              "(u32)get_group_id(0)",
	Shared:             "local u8 shared[BYTES] __attribute__((aligned(16)));",
	Barrier:            "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
	Vector:             "%sx%d",
	Element:            "%s[%v]",
	MakeVector:         "(%s)(%s)",
	LoadOnce:           "%s",
	LoadWithNeighbours: "%s",
	ShuffleXor:         "sub_group_shuffle_xor(%s, %v)",
	ShuffleUp:          "shuffle_up(%s, %v)",
	ShuffleFrom:        "sub_group_shuffle(%s, %s)",
	Agreeing:           "agreeing(%s)",
	CountBits:          "popcount((u32)(%s))",
	WarpBarrier:        "sub_group_barrier(CLK_LOCAL_MEM_FENCE);",
	Increment:          "atomic_inc((local u32*)(%s));",
}
