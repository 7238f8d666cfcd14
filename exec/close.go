package exec

import "io"

// Close gives back all that d holds, but for the memory of buffers and plans that are still reachable,
// and closes the back end. Nothing may use d meanwhile or afterwards. It is how tests find leaks.
func (d *Device) Close() error {
	// What a cleanup lets go of may have a cleanup too, and a sync.Pool survives one collection.
	for range 2 {
		collect(lastPatience)
	}
	d.dropCaches()
	if closer, ok := d.backend.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
