package ze

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
)

const (
	argumentRingBytes = 256 << 10
	cacheLine         = 64
)

// stream implements card.Stream with an immediate command list.
type stream struct {
	driver *driver

	mu   sync.Mutex
	list levelzero.List
	// exposed is whether other code has the list, and so may have appended commands with no barrier after them.
	exposed bool
	loose   bool // whether the barrier after a command could not be appended
	// The arguments of single launches go round a ring in host memory.
	ring     []byte
	ringUsed int
	// called is closed when the latest callback has ended, or is nil.
	called chan struct{}
}

func (d *driver) NewStream() (card.Stream, error) {
	list, err := d.NewImmediateList()
	if err != nil {
		return nil, err
	}
	return &stream{driver: d, list: list}, nil
}

func (d *driver) StreamOf(handle uintptr) (card.Stream, error) {
	if handle == 0 {
		return nil, errors.New("a Level Zero stream is an immediate command list of Weft's context, not 0")
	}
	return &stream{driver: d, list: levelzero.List(handle), exposed: true}, nil
}

func (s *stream) Handle() uintptr {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exposed = true
	return uintptr(s.list)
}

// settle makes the next command follow all earlier ones. The caller holds mu, as for inOrder and mark.
func (s *stream) settle() error {
	if s.exposed || s.loose {
		if err := s.list.Barrier(0); err != nil {
			return err
		}
		s.loose = false
	}
	return nil
}

// inOrder appends a command that follows earlier ones, and that later ones follow.
func (s *stream) inOrder(command func() error) error {
	if err := s.settle(); err != nil {
		return err
	}
	if err := command(); err != nil {
		return err
	}
	err := s.list.Barrier(0)
	s.loose = err != nil
	return err
}

// do is inOrder for a caller that does not hold mu.
func (s *stream) do(command func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inOrder(command)
}

// mark returns the point after the work so far, which the caller holds. That point, and later work, also follow after.
func (s *stream) mark(after ...levelzero.Event) (*mark, error) {
	return s.markWith(func(m *mark) error { return s.list.Barrier(m.event, after...) })
}

// markWith is mark for any command that signals.
func (s *stream) markWith(command func(*mark) error) (*mark, error) {
	m, err := s.driver.marks.get()
	if err != nil {
		return nil, err
	}
	if err = s.settle(); err == nil {
		err = command(m)
	}
	if err != nil {
		s.driver.marks.unget(m)
		return nil, err
	}
	return m, nil
}

// follow holds later work back until a mark that the caller holds.
func (s *stream) follow(earlier *mark) error {
	m, err := s.mark(earlier.event)
	if err == nil {
		m.awaited = earlier.hold()
		m.release()
	}
	return err
}

func (s *stream) CopyToDevice(dst uint64, src []byte) error {
	return s.CopyOnDevice(dst, levelzero.Address(src), len(src))
}

func (s *stream) CopyToHost(dst []byte, src uint64) error {
	return s.CopyOnDevice(levelzero.Address(dst), src, len(dst))
}

func (s *stream) CopyOnDevice(dst, src uint64, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return s.do(func() error { return s.list.Copy(dst, src, bytes) })
}

func (s *stream) Launch(l *card.Launch, args []uint64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes := tableBytes(args)
	if bytes > argumentRingBytes {
		return fmt.Errorf("a kernel of %d arguments cannot be launched alone", len(args))
	}
	if s.ring == nil {
		s.ring, err = s.driver.Context.AllocHost(argumentRingBytes)
	} else if s.ringUsed+bytes > len(s.ring) {
		if err = s.driver.reachNew(s.mark()); err == nil {
			s.ringUsed = 0
		}
	}
	if err != nil {
		return err
	}
	table := s.ring[s.ringUsed:]
	s.ringUsed += bytes
	putTable(table, args)
	return s.inOrder(func() error { return s.driver.launch(s.list, l, levelzero.Address(table), 0, nil) })
}

// tableBytes is the room for a kernel's arguments, which share no cache line with another's.
func tableBytes(args []uint64) int { return (8*len(args)/cacheLine + 1) * cacheLine }

func putTable(table []byte, args []uint64) {
	for i, arg := range args {
		binary.NativeEndian.PutUint64(table[8*i:], arg)
	}
}

func (s *stream) Synchronize() error {
	s.mu.Lock()
	m, err := s.mark()
	s.mu.Unlock()
	return s.driver.reachNew(m, err)
}

// reachNew waits for the result of a call that makes a mark, and lets it go.
func (d *driver) reachNew(m *mark, err error) error {
	if err != nil {
		return err
	}
	defer m.release()
	return d.reach(m)
}

// Destroy waits, since a list must outlive its commands.
func (s *stream) Destroy() error {
	idle, err := twice(s.Synchronize)
	if !idle {
		return err
	}
	err = errors.Join(err, s.list.Destroy())
	if s.ring != nil {
		err = errors.Join(err, s.driver.FreeHost(s.ring))
	}
	return err
}
