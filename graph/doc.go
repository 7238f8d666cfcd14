// Package graph is Weft's DAG: the table of primitive ops with their shape
// rules, gradients and scalar meanings, and the passes that need no device.
//
// Tensors point at Nodes. Record takes the part of that live graph which an
// evaluation needs and gives it a structural key; a Program is an immutable copy
// of that part, and is what the planner and the devices work on.
package graph
