// Package diskcache keeps compiled kernels on disk, under a hash of all that determines them.
//
// The cache only saves time, so nothing in it fails: a damaged or unreadable entry is a miss, and an
// entry that cannot be written is dropped. Any number of goroutines and processes may share a folder.
package diskcache
