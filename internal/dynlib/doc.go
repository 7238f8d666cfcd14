// Package dynlib opens shared libraries and calls their C functions without cgo.
//
// It is the only package that imports purego. On a platform that purego does not serve, and under
// the build tag nogpu, Open returns ErrUnsupported, so bindings need no build tags of their own.
//
// Arguments and results are integers and pointers only. Read a C int result through int32.
package dynlib
