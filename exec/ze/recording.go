package ze

import (
	"errors"
	"slices"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
)

// maxCopies bounds the launches of one recording that are in flight. Level Zero forbids
// executing a list that is still in flight, so each of them needs its own copy.
const maxCopies = 4

// recording implements card.Recording.
type recording struct {
	driver   *driver
	launches []card.Launch
	orders   []ordering
	offsets  []int  // of each call's arguments in the table
	table    []byte // as the next launch is to have it
	copies   []*closedList
}

// closedList waits for start, copies its table to the device, runs the calls and signals end.
type closedList struct {
	list        levelzero.List
	fence       levelzero.Fence
	events      *events
	start, end  levelzero.Event
	hostTable   []byte
	deviceTable uint64
	// Since it was last made ready: whether it was executed, and the point in the stream after that.
	executed bool
	after    *mark
}

func (d *driver) Record(calls []card.Call) (card.Recording, error) {
	r := &recording{driver: d, orders: order(calls)}
	for _, c := range calls {
		r.launches, r.offsets = append(r.launches, c.Launch), append(r.offsets, len(r.table))
		r.table = append(r.table, make([]byte, tableBytes(c.Args))...)
		putTable(r.table[r.offsets[len(r.offsets)-1]:], c.Args)
	}
	if err := r.addCopy(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *recording) Update(calls []card.Call, changed []int) error {
	for _, i := range changed {
		putTable(r.table[r.offsets[i]:], calls[i].Args)
	}
	return nil
}

// addCopy records the calls, as the first of copies.
func (r *recording) addCopy() error {
	c := new(closedList)
	err := r.allocate(c)
	if err == nil {
		err = r.record(c)
	}
	if err != nil {
		return errors.Join(err, r.destroy(c))
	}
	r.copies = slices.Insert(r.copies, 0, c)
	return nil
}

func (r *recording) allocate(c *closedList) (err error) {
	d, count := r.driver, 2
	for _, o := range r.orders {
		if o.signals {
			count++
		}
	}
	if c.list, err = d.NewList(); err != nil {
		return err
	}
	if c.fence, err = d.queue.NewFence(); err != nil {
		return err
	}
	if c.hostTable, err = d.Context.AllocHost(len(r.table)); err != nil {
		return err
	}
	if c.deviceTable, err = d.AllocDevice(len(r.table)); err != nil {
		return err
	}
	if c.events, err = newEvents(d.Context, count, levelzero.HostVisible); err != nil {
		return err
	}
	if c.start, err = c.events.add(levelzero.HostScope); err != nil {
		return err
	}
	c.end, err = c.events.add(levelzero.HostScope)
	return err
}

func (r *recording) record(c *closedList) error {
	err := errors.Join(c.list.Barrier(0, c.start), c.list.Copy(c.deviceTable, levelzero.Address(c.hostTable), len(c.hostTable)), c.list.Barrier(0))
	signals := make([]levelzero.Event, len(r.launches))
	for i := 0; i < len(signals) && err == nil; i++ {
		o := r.orders[i]
		var after []levelzero.Event
		for _, j := range o.awaits {
			after = append(after, signals[j])
		}
		if o.signals {
			signals[i], err = c.events.add(levelzero.DeviceScope)
		}
		if o.barrier && err == nil {
			err = c.list.Barrier(0)
		}
		if err == nil {
			err = r.driver.launch(c.list, &r.launches[i], c.deviceTable+uint64(r.offsets[i]), signals[i], after)
		}
	}
	if err != nil {
		return err
	}
	// The list leaves its events as it found them, but for the last.
	err = c.list.Barrier(0)
	for _, event := range c.events.all {
		if event != c.end {
			err = errors.Join(err, c.list.ResetEvent(event))
		}
	}
	return errors.Join(err, c.list.Barrier(c.end), c.list.Close())
}

// next returns the copy that was launched longest ago, made ready. If that is still in flight, there may be room for another.
func (r *recording) next() (*closedList, error) {
	add := len(r.copies) == 0
	if !add && len(r.copies) < maxCopies {
		done, err := r.copies[0].after.passed()
		if err != nil {
			return nil, err
		}
		add = !done
	}
	if add {
		if err := r.addCopy(); err != nil {
			return nil, err
		}
	}
	c := r.copies[0]
	if err := r.finish(c); err != nil || !c.executed {
		return c, err
	}
	if err := c.end.Reset(); err != nil {
		return nil, err
	}
	err := c.fence.Reset()
	c.executed = err != nil
	return c, err
}

// finish waits until the device is done with c.
func (r *recording) finish(c *closedList) error {
	if err := r.driver.reach(c.after); err != nil {
		return err
	}
	c.after.release()
	if c.after = nil; c.executed {
		return r.driver.await(c.fence.Await)
	}
	return nil
}

func (r *recording) Launch(to card.Stream) error {
	d, s := r.driver, to.(*stream)
	c, err := r.next()
	if err != nil {
		return err
	}
	copy(c.hostTable, r.table)
	s.mu.Lock()
	defer s.mu.Unlock()
	// Each wait is submitted after the signal that it needs, since the stream and the queue may share an engine.
	if err := s.list.Barrier(c.start); err != nil {
		return err
	}
	if err := d.queue.Execute(c.list, c.fence); err != nil {
		// Nothing will reset start.
		if waitErr := d.await(c.start.Await); waitErr != nil {
			return d.fail(errors.Join(err, waitErr))
		}
		r.copies = r.copies[1:]
		return errors.Join(err, r.destroy(c))
	}
	copy(r.copies, r.copies[1:])
	r.copies[len(r.copies)-1], c.executed = c, true
	if c.after, err = s.mark(c.end); err != nil {
		// The launch cannot be taken back, so the host holds later work back instead.
		if waitErr := r.finish(c); waitErr != nil {
			return d.fail(errors.Join(err, waitErr))
		}
	}
	return nil
}

func (r *recording) Destroy() (err error) {
	for _, c := range r.copies {
		idle, waitErr := twice(func() error { return r.finish(c) })
		if err = errors.Join(err, waitErr); idle {
			err = errors.Join(err, r.destroy(c))
		}
	}
	return err
}

// destroy releases as much of c as was made.
func (r *recording) destroy(c *closedList) (err error) {
	if c.list != 0 {
		err = c.list.Destroy()
	}
	if c.fence != 0 {
		err = errors.Join(err, c.fence.Destroy())
	}
	if c.events != nil {
		err = errors.Join(err, c.events.destroy())
	}
	for _, address := range []uint64{levelzero.Address(c.hostTable), c.deviceTable} {
		if address != 0 {
			err = errors.Join(err, r.driver.Free(address))
		}
	}
	return err
}
