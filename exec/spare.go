package exec

import "sync/atomic"

// spare is the next small input's buffer, made while the host waits for a result.
// Allocating it on demand would add a twentieth to a small model's latency.
type spare struct {
	size   atomic.Int32 // of the latest small input
	buffer atomic.Pointer[Buffer]
}

func (s *spare) prepare() {
	if size := s.size.Load(); size > 0 && s.buffer.Load() == nil {
		s.buffer.Store(NewBuffer(make([]byte, size)))
	}
}

// take returns a buffer of that size that nobody else has, or nil.
func (s *spare) take(size int) *Buffer {
	if b := s.buffer.Swap(nil); b != nil && b.size == size {
		return b
	}
	s.size.Store(int32(size))
	return nil
}
