package card

import (
	"container/list"
	"errors"
	"sync"
)

var errClosed = errors.New("the device is closed")

// belongings are how to release what a Device has made for itself, in the order that it was made.
type belongings struct {
	mu       sync.Mutex
	releases list.List
}

// add returns a function that releases the thing early, unless releaseAll has.
func (b *belongings) add(release func() error) func() error {
	release = sync.OnceValue(release)
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.releases.PushBack(release)
	return func() error {
		err := release()
		b.mu.Lock()
		defer b.mu.Unlock()
		b.releases.Remove(entry)
		return err
	}
}

func (b *belongings) releaseAll() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for entry := b.releases.Back(); entry != nil; entry = entry.Prev() {
		err = errors.Join(err, entry.Value.(func() error)())
	}
	return err
}

// Close waits for the card and releases all but what Alloc and Load returned, which must have been
// released already. Nothing else may be using d, and every later call fails.
func (d *Device) Close() error {
	d.retiring.Wait()
	d.drain()
	return d.DoRelease(func() error {
		d.fatal.Store(&errClosed)
		err := d.owned.releaseAll()
		if d.config.Library != nil {
			err = errors.Join(err, d.config.Library.Close())
		}
		return errors.Join(err, d.config.Driver.Close())
	})
}
