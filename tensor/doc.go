// Package tensor is Weft's API: lazy, immutable arrays with gradients.
//
// An op builds a graph and computes nothing. [Read], [Item] and [Eval] fuse the
// graph, compile it and run it on the GPU, or on the CPU if there is none. A bad
// op returns a tensor that carries the error, later ops pass it on, and reading
// returns it.
//
// State lives in a [Var] and changes only in a step, a function of a [Tx]. [Run]
// and [Do] call a step once; [Compile] traces it and then replays it.
//
// Names and meanings follow the Python array API standard. Everything here is
// safe for concurrent use. A Tx is valid only until its step returns.
package tensor
