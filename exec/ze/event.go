package ze

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
)

// recordable is an event of either kind. The callers of its methods hold the stream's lock.
type recordable interface {
	record(*stream) error
	holdBack(*stream) error
}

func (s *stream) Record(e card.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.(recordable).record(s)
}

func (s *stream) Wait(e card.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.(recordable).holdBack(s)
}

// event implements card.Event with the mark of its latest recording.
type event struct {
	driver *driver
	timed  bool

	mu     sync.Mutex
	latest *mark
}

// NewEvent leaves it to the driver whether a wait sleeps. No stream is ever being captured, so External changes nothing.
func (d *driver) NewEvent(options card.EventOptions) (card.Event, error) {
	if options.Interprocess {
		return d.newSharedEvent()
	}
	return &event{driver: d, timed: !options.Untimed}, nil
}

func (e *event) held() *mark {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.latest.hold()
}

func (e *event) replace(m *mark) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.latest.release()
	e.latest = m
}

func (e *event) record(s *stream) error {
	m, err := s.markWith(func(m *mark) error {
		if !e.timed {
			return s.list.Barrier(m.event)
		}
		// A timestamp holds nothing back, so the next command needs a barrier before it.
		s.loose = true
		return s.list.WriteTimestamp(levelzero.Address(m.timestamp), m.event)
	})
	if err == nil {
		e.replace(m)
	}
	return err
}

func (e *event) holdBack(s *stream) error {
	m := e.held()
	if m == nil {
		return nil
	}
	defer m.release()
	return s.follow(m)
}

// Handle returns the Level Zero event of the latest recording, which is valid until the next, or 0 if there is none.
func (e *event) Handle() uintptr {
	m := e.held()
	if m == nil {
		return 0
	}
	defer m.release()
	return uintptr(m.event)
}

func (e *event) Query() (bool, error) {
	m := e.held()
	defer m.release()
	return m.passed()
}

func (e *event) Synchronize() error { return e.driver.reachNew(e.held(), nil) }

var errUntimed = errors.New("both events must be timed, recorded and done")

func (e *event) Since(start card.Event) (time.Duration, error) {
	earlier, _ := start.(*event)
	var ticks [2]uint64
	for i, each := range []*event{earlier, e} {
		if each == nil || !each.timed {
			return 0, errUntimed
		}
		m := each.held()
		defer m.release()
		if done, err := m.passed(); m == nil || !done {
			return 0, cmp.Or(err, errUntimed)
		}
		ticks[i] = m.ticks()
	}
	// The clock has few bits, and wraps.
	g := e.driver.Device
	unused := 64 - g.TimestampBits
	return time.Duration(float64(int64(ticks[1]-ticks[0])<<unused>>unused) * float64(time.Second) / float64(g.TicksPerSecond)), nil
}

func (e *event) Export() ([]byte, error) {
	return nil, errors.New("only an interprocess event can be exported")
}

func (e *event) Destroy() error {
	e.replace(nil)
	return nil
}
