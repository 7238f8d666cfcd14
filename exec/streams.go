package exec

import (
	"sync"
	"sync/atomic"
)

// streams spreads a Queue's work so that different goroutines' runs overlap. Any
// choice of stream is right, because a submission follows what other streams do to
// its blocks. A lone goroutine stays on one stream, and so never pays for that.
type streams struct {
	parallel Parallel // nil if the Queue has one stream
	all      [MaxStreams]timeline
	count    atomic.Int32 // of those that are open
	opening  sync.Mutex
	// headroom is never touched, so it takes no memory itself. Go collects a small heap after every
	// few megabytes, which busy streams' requests allocate in milliseconds; this spaces that out.
	headroom [][]byte
}

const headroomPerStream = 2 << 20

func newStreams(q Queue) *streams {
	s := new(streams)
	s.parallel, _ = q.(Parallel)
	for i := range s.all {
		s.all[i].streams, s.all[i].number, s.all[i].waiters = s, i, make(turns, maxWaiters)
		s.all[i].issued.Store(ticket(i))
	}
	s.all[0].stream = q
	s.count.Store(1)
	return s
}

func (s *streams) open() []timeline      { return s.all[:s.count.Load()] }
func (s *streams) of(t ticket) *timeline { return &s.all[t.stream()] }
func (s *streams) done(t ticket) bool    { return s.of(t).done(t) }

// enter chooses one of the first few streams for work on inputs, of which some may be
// overwritten. The caller leaves it. It is nil unless d is a Queue.
func (d *Device) enter(width int, inputs []*Buffer, overwritten []bool) *timeline {
	s := d.streams
	switch {
	case s == nil:
		return nil
	case width == 1 || s.parallel == nil || d.spans.Load() != nil:
		return s.all[0].enter()
	case len(s.open()) > 1:
		if t := d.home(inputs, overwritten); t != nil && t.number < width && t.users.CompareAndSwap(0, 1) {
			return t
		}
	}
	return s.enter(width)
}

// home returns the stream that last wrote what is to be overwritten, or else one that is yet to fill an input, or nil.
func (d *Device) home(inputs []*Buffer, overwritten []bool) (home *timeline) {
	for i, input := range inputs {
		b := input.resident.Load()
		if b == nil || b.device != d {
			continue
		}
		written := b.written.Load()
		if i < len(overwritten) && overwritten[i] {
			return d.streams.of(written)
		}
		if home == nil && !d.streams.done(written) {
			home = d.streams.of(written)
		}
	}
	return home
}

// enter takes a stream that nobody else is on, if there is or can be one.
func (s *streams) enter(width int) *timeline {
	for {
		open := s.open()
		t, users := quietest(open, min(width, len(open)))
		if users > 0 && len(open) < width && s.openAfter(len(open)) {
			continue
		}
		if t.users.CompareAndSwap(users, users+1) {
			return t
		}
	}
}

// quietest returns, of the first few streams, the one with the fewest users. If anybody is
// about, it prefers one with no work in flight, whose result somebody may be about to wait for.
func quietest(open []timeline, width int) (best *timeline, fewest int32) {
	var drained *timeline
	lone := true
	for i := range open {
		t := &open[i]
		users := t.users.Load()
		lone = lone && users == 0
		if i < width && (best == nil || users < fewest) {
			best, fewest = t, users
		}
		if i < width && drained == nil && users == 0 && t.done(t.issued.Load()) {
			drained = t
		}
		if drained != nil && !lone {
			return drained, 0
		}
	}
	return best, fewest
}

// openAfter reports whether there are now more streams than count. Failing to open one costs only speed.
func (s *streams) openAfter(count int) bool {
	s.opening.Lock()
	defer s.opening.Unlock()
	if len(s.open()) > count {
		return true
	}
	stream, err := s.parallel.OpenStream()
	if err != nil {
		return false
	}
	s.all[count].stream, s.headroom = stream, append(s.headroom, make([]byte, headroomPerStream))
	s.count.Add(1)
	return true
}

// download copies a block to the host, on the stream that fills it unless that is done.
func (s *streams) download(dst []byte, src *block) error {
	var t *timeline
	if written := src.written.Load(); s.parallel == nil || !s.done(written) {
		t = s.of(written).enter()
	} else {
		t = s.enter(MaxStreams)
	}
	defer t.leave()
	defer t.waiters.take().end()
	earlier := t.issued.Load()
	err := t.stream.Download(dst, src.Memory)
	if err == nil && len(dst) > 0 {
		t.advance(earlier)
	}
	return err
}

// waitAll always asks the driver, so that a failed device is reported.
func (s *streams) waitAll() error {
	open := s.open()
	for i := range open {
		latest, _ := open[i].issue(nil, nil, func() error { return nil })
		if err := open[i].wait(latest); err != nil {
			return err
		}
	}
	return nil
}
