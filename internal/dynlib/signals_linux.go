//go:build amd64 || arm64

package dynlib

import (
	"sync"
	"syscall"
	"unsafe"
)

// action is the kernel's struct sigaction.
type action [4]uint64

var signals struct {
	sync.Mutex
	keepers int
	saved   [32]action // by number, from when there was no keeper
}

// KeepSignals returns a function that puts the process's signal handlers back as they are now.
//
// Compilers install their own. NVRTC then reinstalls Go's without their flags, after which
// SIGINT or SIGTERM crashes the program, even one that has asked to be notified.
func KeepSignals() (restore func()) {
	signals.Lock()
	defer signals.Unlock()
	if signals.keepers++; signals.keepers == 1 {
		for number := 1; number < len(signals.saved); number++ {
			sigaction(number, nil, &signals.saved[number])
		}
	}
	return func() {
		signals.Lock()
		defer signals.Unlock()
		signals.keepers--
		for number := 1; number < len(signals.saved); number++ {
			var now action
			if sigaction(number, nil, &now); now != signals.saved[number] {
				sigaction(number, &signals.saved[number], nil)
			}
		}
	}
}

// sigaction cannot fail, since no action is set but one that the signal has had.
func sigaction(number int, set, get *action) {
	const maskBytes = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(get)), maskBytes, 0, 0)
}
