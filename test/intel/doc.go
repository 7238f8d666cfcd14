// Package intel is how Weft's Level Zero back end is tested without an Intel card. .ci/intel runs it all.
//
// The folder driver holds a stand-in for Intel's driver, in C, which the real loader loads. It runs
// the kernels on PoCL, and is as strict as Level Zero allows a driver to be:
//
//   - Kernels run in another process. Device memory cannot be read from the host, each allocation
//     ends at a page that nobody can touch, and no address is used twice.
//   - Work is done only while the host waits, or while an event is exported, in a seeded
//     random order that only barriers and events restrict.
//   - An illegal call ends the process: a stale handle, a list that is executed while in flight, an
//     event that is signalled twice, or anything that is destroyed or reset while work needs it.
//   - Live objects are counted, and any call can be made to fail.
//
// It does not model caches, or run the threads of a group at the same time.
// driver/standin.h lists its settings, which Set and Get reach.
//
// This package's own test compiles a folder of kernels to machine code with ocloc.
//
// To stay within minutes, .ci/intel by default leaves out the random graphs, the sweeps of sorts and the hard
// cases that -short skips, and for tgllp and dg2 takes half of the kernels only as far as SPIR-V. Its
// jobs heavy, no_float64 and compiles_fully do the rest.
package intel
