package interop

import (
	"cmp"
	"errors"
	"time"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/tensor"
)

// EventOptions are the kinds of [Event].
type EventOptions struct {
	// Blocking makes Synchronize sleep rather than spin, which frees a core but wakes later.
	Blocking bool
	// Untimed makes it cheaper, but no use to Since.
	Untimed bool
	// Interprocess lets it be exported. It is then Untimed as well.
	Interprocess bool
	// External makes recording or awaiting it, on a stream that other code is capturing, a node of the
	// graph. Each launch of the graph then records or awaits it, where code outside the graph can see.
	External bool
}

// Event stands for the work that was queued on a stream before it was last recorded there. Until it is recorded, it is done.
type Event struct {
	r       *resource[card.Event]
	options EventOptions
}

// NewEvent makes an event on d, or on the default device if d is nil.
func NewEvent(d *tensor.Device, options EventOptions) (*Event, error) {
	options.Untimed = options.Untimed || options.Interprocess
	r, err := create("NewEvent", "event", d, func(driver card.Driver) (card.Event, error) { return driver.NewEvent(card.EventOptions(options)) })
	if err != nil {
		return nil, err
	}
	return &Event{r, options}, nil
}

// ImportEvent opens the event that another process exported from the same card. Either may record it or
// wait for it. It must be closed before the other process closes its own or ends.
func ImportEvent(d *tensor.Device, exported []byte) (*Event, error) {
	r, err := create("ImportEvent", "event", d, func(driver card.Driver) (card.Event, error) { return driver.ImportEvent(exported) })
	if err != nil {
		return nil, err
	}
	return &Event{r, EventOptions{Untimed: true}}, nil
}

func (e *Event) resource() *resource[card.Event] {
	if e == nil {
		return nil
	}
	return e.r
}

// Handle returns a CUevent, a hipEvent_t or a ze_event_handle_t. It is 0 once e is closed.
func (e *Event) Handle() uintptr { return handle(e.resource()) }

// Query reports whether e's work is done, without waiting.
func (e *Event) Query() (done bool, err error) {
	err = e.resource().call(func(event card.Event) error {
		done, err = event.Query()
		return err
	})
	return done, named("Query", err)
}

// Synchronize waits for e's work.
func (e *Event) Synchronize() error {
	return named("Synchronize", e.resource().call(card.Event.Synchronize))
}

// Since waits for start and for e, which have both been recorded, and returns the GPU's time between them.
func (e *Event) Since(start *Event) (elapsed time.Duration, err error) {
	err = e.resource().withEvent(start, func(last, first card.Event) (err error) {
		if e.options.Untimed || start.options.Untimed {
			return errors.New("an event that is Untimed or Interprocess has no time")
		}
		if err = cmp.Or(first.Synchronize(), last.Synchronize()); err == nil {
			elapsed, err = last.Since(first)
		}
		return err
	})
	return elapsed, named("Since", err)
}

// Export returns what another process gives to [ImportEvent].
func (e *Event) Export() (exported []byte, err error) {
	err = e.resource().call(func(event card.Event) (err error) {
		if !e.options.Interprocess {
			return errors.New("the event was not made with the option Interprocess")
		}
		exported, err = event.Export()
		return err
	})
	return exported, named("Export", err)
}

// Close destroys e. Work that was already queued to wait for it still does.
func (e *Event) Close() error { return e.resource().close(card.Event.Destroy) }
