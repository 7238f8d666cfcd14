package gpu

import _ "embed" // the prelude

//go:embed prelude.hip
var hipPrelude string

// HIP is CUDA's C++ with AMD's operations on a wavefront, of 32 threads or 64. It needs no headers, and has no
// matrix units. It must be compiled with -ffp-contract=off, since the planner decides what fuses.
var HIP = func() *Dialect {
	d := *CUDA
	d.Prelude = cppTypes + hipPrelude + helpers
	d.AwaitEarlier, d.AwaitAlone, d.LoadFragment, d.MultiplyFragments = "", "", "", ""
	d.LoadWithNeighbours, d.LoadOnce = "%s", "%s"
	d.ShuffleXor, d.ShuffleUp, d.ShuffleFrom = "__shfl_xor(%s, %v)", "__shfl_up(%s, %v)", "__shfl(%s, %s)"
	d.CountBits, d.WarpBarrier = "__popcll(%s)", "wavefront_barrier();"
	return &d
}()
