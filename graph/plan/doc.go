// Package plan decides how a program runs on a device: which nodes are stored
// and which recomputed, which share a kernel, in what order the kernels run, and
// where each stored array lives. Build lists the passes; each has its own file.
package plan
