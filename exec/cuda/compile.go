package cuda

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/exec/cuda/internal/nvrtc"
	"github.com/weft/weft/internal/diskcache"
	"github.com/weft/weft/internal/lru"
)

const maxLoadedKernels = 4096

// generatedOptions leave the choice of what fuses to the planner.
var generatedOptions = []string{"--fmad=false"}

// source is a kernel to compile.
type source struct {
	name, text  string
	options     []string
	sharedBytes int
}

// kernel is a loaded function. Its module is unloaded when it becomes unreachable.
type kernel struct{ function driver.Function }

// kernelCache finds a kernel in memory, else on disk, else compiles it.
type kernelCache struct {
	device   *device
	compiler *nvrtc.Compiler
	target   nvrtc.Target
	loaded   *lru.Cache[kernelSlot]
	turns    chan struct{} // one for each compile that may be running
}

type kernelSlot struct {
	mu     sync.Mutex
	kernel *kernel
}

func newKernelCache(d *device, compiler *nvrtc.Compiler) (*kernelCache, error) {
	target, err := compiler.Target(d.Capability)
	return &kernelCache{d, compiler, target, lru.New[kernelSlot](maxLoadedKernels), make(chan struct{}, runtime.GOMAXPROCS(0))}, err
}

func (c *kernelCache) get(s source) (*kernel, error) {
	major, minor := c.compiler.Version()
	key := diskcache.KeyOf(slices.Concat([]string{fmt.Sprint("nvrtc ", major, ".", minor), c.target.String(), s.text}, s.options)...)
	slot := c.loaded.Slot(fmt.Append(nil, key, s.name, s.sharedBytes))
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.kernel != nil {
		return slot.kernel, nil
	}
	image, cached := diskcache.Default().Get(key)
	if !cached {
		var err error
		c.turns <- struct{}{}
		image, err = c.compiler.Compile(s.text, s.name, c.device.Capability, s.options...)
		<-c.turns
		if err != nil {
			return nil, err
		}
		diskcache.Default().Put(key, image)
	}
	k, err := c.load(image, s)
	if err == nil {
		slot.kernel = k
	}
	return k, err
}

func (c *kernelCache) load(image []byte, s source) (*kernel, error) {
	d, k := c.device, new(kernel)
	return k, d.doQuietly(func() error {
		module, err := driver.LoadModule(image)
		if err != nil {
			return err
		}
		runtime.AddCleanup(k, func(m driver.Module) { go d.dispose(m.Unload) }, module)
		if k.function, err = module.Function(s.name); err != nil {
			return fmt.Errorf(`the source has no extern "C" __global__ function %q: %w`, s.name, err)
		}
		if s.sharedBytes > d.SharedPerBlock {
			return k.function.SetAttribute(driver.FuncMaxDynamicShared, s.sharedBytes)
		}
		return nil
	})
}
