package signaltest

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uint64 }

func actions() map[syscall.Signal]action {
	all := map[syscall.Signal]action{}
	for s := syscall.SIGHUP; s <= syscall.SIGSYS; s++ {
		var a action
		if _, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(s), 0, uintptr(unsafe.Pointer(&a)), unsafe.Sizeof(a.mask), 0, 0); errno == 0 {
			all[s] = a
		}
	}
	return all
}

// Check calls work from several goroutines. Meanwhile and afterwards, no handler may change,
// SIGINT and SIGTERM must reach package signal, and a nil pointer must be a panic.
func Check(t *testing.T, work func()) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(received)
	before, finished := actions(), make(chan struct{})
	var workers sync.WaitGroup
	defer workers.Wait()
	for range 3 {
		workers.Go(work)
	}
	go func() {
		workers.Wait()
		close(finished)
	}()
	for last := false; !last; {
		select {
		case <-finished:
			last = true
		case <-time.After(time.Millisecond):
		}
		for s, now := range actions() {
			require.Equal(t, before[s], now, "the handler of %q", s)
		}
		for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			require.NoError(t, syscall.Kill(os.Getpid(), s))
			select {
			case got := <-received:
				require.Equal(t, s, got)
			case <-time.After(10 * time.Second):
				require.Fail(t, "a signal was lost", s)
			}
		}
		assert.Panics(t, func() { *nowhere++ })
	}
}

var nowhere *int
