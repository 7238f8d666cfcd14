package exec

import "time"

// Span is one kernel or library call of a plan.
type Span struct {
	Name   string
	Blocks int
	// Added is how much longer the plan takes with it than when it stops just before it.
	Added time.Duration
}

// Timed is an Executable that can take its latest launch apart.
type Timed interface {
	// Timeline repeats parts of that launch many times, so what it overwrites is spoilt.
	Timeline() ([]Span, error)
}

// Timeline calls work, which must be the only user of d, and times each kernel
// of the plans that it runs. It spoils their results, so it is for benchmarks.
func (d *Device) Timeline(work func() error) (spans []Span, err error) {
	d.spans.Store(&spans)
	defer d.spans.Store(nil)
	err = work()
	return spans, err
}

func (d *Device) profile(e Executable) error {
	spans := d.spans.Load()
	if spans == nil {
		return nil
	}
	timed, ok := e.(Timed)
	if !ok {
		return nil
	}
	more, err := timed.Timeline()
	*spans = append(*spans, more...)
	return err
}
