// Package ze runs plans on Intel GPUs through Level Zero. It is a card.Driver, and a compiler of OpenCL C.
//
// A stream is an immediate command list with a barrier after each command. A plan is a closed command
// list, which a command queue executes between two barriers of the stream. Its kernels read their
// arguments from a table in memory, so a new address or scalar needs no new list.
package ze
