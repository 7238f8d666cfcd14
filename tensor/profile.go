package tensor

import (
	"errors"
	stdlog "log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/profile"
	"github.com/weft/weft/graph"
)

// Timings are the times of kernels and library calls. String gives them as a table and Total
// their sum. WriteTrace is for Perfetto, WritePprof for go tool pprof, and Save writes all of these.
type Timings = profile.Profile

var (
	runningProfile  atomic.Pointer[Timings]
	standingProfile = newSavedProfile(os.Getenv("WEFT_PROFILE"))
)

func profiling() bool { return standingProfile != nil || runningProfile.Load() != nil }

// Profile calls work, and times each launch that any goroutine starts meanwhile: with the
// device's events on a GPU. Launches go one at a time and every run waits, but results are unchanged.
//
// A compiled function is traced again, to learn its lines. Tensors made beforehand have none.
func Profile(work func() error) (*Timings, error) {
	timings := new(Timings)
	switch {
	case work == nil:
		return nil, newError("Profile", errors.New("the function is nil"))
	case !runningProfile.CompareAndSwap(nil, timings):
		return nil, newError("Profile", errors.New("another profile is running"))
	}
	defer runningProfile.Store(nil)
	defer graph.Track()()
	return timings, work()
}

func (j *job) launchTimed(inputs []*exec.Buffer) ([]*exec.Buffer, error) {
	timed, err := j.plan.WithStopwatch(func(times []time.Duration) {
		if running := runningProfile.Load(); running != nil {
			profile.Add(running, j.plan, j.observer.written, times)
		}
		if standingProfile != nil {
			profile.Add(&standingProfile.timings, j.plan, j.observer.written, times)
		}
	})
	if err != nil {
		return nil, err
	}
	if standingProfile != nil {
		defer standingProfile.saveIfDue()
	}
	return timed.Run(inputs, j.scalars, nil)
}

// savedProfile obeys WEFT_PROFILE. A library is not told when the program ends, so it saves again and again.
type savedProfile struct {
	folder  string
	timings Timings

	mu              sync.Mutex
	runs, savedRuns int
	due             time.Time
}

func newSavedProfile(folder string) *savedProfile {
	if folder == "" {
		return nil
	}
	return &savedProfile{folder: folder}
}

// saveIfDue saves when the runs have doubled, and otherwise spends a tenth of the time on it.
func (s *savedProfile) saveIfDue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	if s.runs++; s.runs < 2*s.savedRuns && start.Before(s.due) {
		return
	}
	err := s.timings.Save(s.folder)
	s.savedRuns, s.due = s.runs, start.Add(10*time.Since(start))
	if err != nil {
		stdlog.Printf("weft: WEFT_PROFILE: %v", err)
		s.due = start.Add(time.Minute)
	}
}
