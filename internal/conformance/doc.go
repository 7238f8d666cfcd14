// Package conformance checks that a device gives the right answers.
//
// The suite is a table of calls of package tensor's ops, with the values and
// gradients that NumPy or PyTorch gives. It is embedded, so any program can run
// it on any device; generate/generate_cases.py writes it. The package's tests
// run it, the hard cases that fusing and replaying libraries get wrong, and
// random graphs, on the device that WEFT_DEVICE names.
package conformance
