// Command generate writes package vector's assembly, for AVX-512, AVX2 and NEON, into the current folder.
//
// Each primitive is described once: maps.go and functions.go give formulas for one vector,
// and loops.go the loops around them. emit.go gives out registers, and x86.go and neon.go
// spell the instructions.
package main
