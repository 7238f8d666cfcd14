package card

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"

	"github.com/weft/weft/internal/diskcache"
	"github.com/weft/weft/internal/lru"
)

// Beyond these, only what a live plan uses stays loaded.
const (
	maxLoadedKernels = 4096
	maxIdleModules   = 256
)

// kernel is a loaded function, or the promise of one.
type kernel struct {
	ready    sync.WaitGroup
	module   *module
	function Function
	err      error
}

// module is a program on the card. It is unloaded when it becomes unreachable.
type module struct {
	mu          sync.Mutex
	loaded      Module
	sharedBytes map[string]int // the most that each function has been allowed
}

// kernelCache finds a kernel in memory, else on disk, else compiles it. On disk, a
// kernel's entry holds the key of its program's entry, and then its name there.
type kernelCache struct {
	device  *Device
	kernels *lru.Cache[kernelSlot]
	modules *lru.Cache[module]
}

type kernelSlot struct {
	mu     sync.Mutex
	kernel *kernel
}

// request is a kernel that one call of get must provide, while others may be waiting for it.
type request struct {
	Source
	key    diskcache.Key
	slot   *kernelSlot
	kernel *kernel
}

func newKernelCache(d *Device) *kernelCache {
	return &kernelCache{d, lru.New[kernelSlot](maxLoadedKernels), lru.New[module](maxIdleModules)}
}

func (c *kernelCache) get(sources ...Source) ([]*kernel, error) {
	kernels, missing := make([]*kernel, len(sources)), make([]*request, len(sources))
	var searching sync.WaitGroup
	for i, s := range sources {
		searching.Go(func() { kernels[i], missing[i] = c.find(s) })
	}
	searching.Wait()
	c.compile(missing)
	var err error
	for _, k := range kernels {
		k.ready.Wait()
		err = cmp.Or(err, k.err)
	}
	if err != nil {
		return nil, err
	}
	return kernels, nil
}

// find returns s's kernel, and a request if it is for the caller to compile.
func (c *kernelCache) find(s Source) (*kernel, *request) {
	key := diskcache.KeyOf(c.device.config.Compiler.ID, fmt.Sprint(s.Generated), s.Text, s.Name)
	slot := c.kernels.Slot(fmt.Append(key[:], s.SharedBytes))
	slot.mu.Lock()
	k, isNew := slot.kernel, slot.kernel == nil
	if isNew {
		k = new(kernel)
		k.ready.Add(1)
		slot.kernel = k
	}
	slot.mu.Unlock()
	if !isNew {
		return k, nil
	}
	r := &request{s, key, slot, k}
	if entry, _ := diskcache.Default().Get(key); len(entry) > len(key) {
		if found, err := c.load(r, &program{key: diskcache.Key(entry)}, string(entry[len(key):])); found {
			r.finish(err)
			return k, nil
		}
	}
	return k, r
}

// compile finishes the requests that are not nil.
func (c *kernelCache) compile(missing []*request) {
	var requests []*request
	var sources []Source
	for _, r := range missing {
		if r != nil {
			requests, sources = append(requests, r), append(sources, r.Source)
		}
	}
	var stored sync.Map
	c.device.config.compile(sources, func(i int, p *program, symbol string, err error) {
		r := requests[i]
		if err == nil {
			if _, already := stored.LoadOrStore(p, true); !already {
				diskcache.Default().Put(p.key, p.image)
			}
			diskcache.Default().Put(r.key, append(p.key[:], symbol...))
			_, err = c.load(r, p, symbol)
		}
		r.finish(err)
	})
}

// finish wakes those who wait for r's kernel. A failure is not remembered.
func (r *request) finish(err error) {
	if r.kernel.err = err; err != nil {
		r.slot.mu.Lock()
		r.slot.kernel = nil
		r.slot.mu.Unlock()
	}
	r.kernel.ready.Done()
}

// load gives r's kernel its function. If p has no image, it may be found neither in memory nor on disk.
func (c *kernelCache) load(r *request, p *program, symbol string) (found bool, err error) {
	d, m, image := c.device, c.modules.Slot(p.key[:]), p.image
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loaded == nil && image == nil {
		if image, found = diskcache.Default().Get(p.key); !found {
			return false, nil
		}
	}
	return true, d.Do(func() (err error) {
		if m.loaded == nil {
			loaded, err := d.config.Driver.LoadModule(image)
			if err != nil {
				return err
			}
			m.loaded, m.sharedBytes = loaded, map[string]int{}
			runtime.AddCleanup(m, func(unload func() error) { go d.dispose(unload) }, d.owned.add(loaded.Unload))
		}
		sharedBytes := max(m.sharedBytes[symbol], r.SharedBytes)
		if r.kernel.function, err = m.loaded.Function(symbol, sharedBytes); err == nil {
			r.kernel.module, m.sharedBytes[symbol] = m, sharedBytes
		}
		return err
	})
}
