// Package driver binds the CUDA driver API, one thin typed wrapper per call.
//
// Call Init first. Most calls need a current context, which belongs to the thread: hold the thread
// with runtime.LockOSThread from Context.SetCurrent to the last call, and for a whole capture.
// Every symbol used is exported by the drivers of both CUDA 12.0 and 13.
package driver
