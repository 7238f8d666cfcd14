package card

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/weft/weft/internal/diskcache"
	"github.com/weft/weft/kernels/gpu"
)

// turns has a place for each compile that may be running.
var turns = make(chan struct{}, runtime.GOMAXPROCS(0))

// A kernel with more source than this takes so long that it is better off on a core of its own.
const maxBatchedBytes = 16 << 10

// program is one run of a compiler.
type program struct {
	key   diskcache.Key
	image []byte
}

// compile passes done the program of each source and its name there, or else its error. Calls of done overlap.
func (t *Toolchain) compile(sources []Source, done func(source int, p *program, symbol string, err error)) {
	var batchable []int
	var compiling sync.WaitGroup
	for i, s := range sources {
		if s.Generated && (t.Compiler.Serial || len(s.Text)-len(t.Target.Prelude) <= maxBatchedBytes) {
			batchable = append(batchable, i)
		} else {
			compiling.Go(func() { t.compileBatch(sources, []int{i}, done) })
		}
	}
	size := t.Compiler.Batch
	if !t.Compiler.Serial { // sharing a program pays only once every core has one
		size = min(size, (len(batchable)+cap(turns)-1)/cap(turns))
	}
	for batch := range slices.Chunk(batchable, max(1, size)) {
		compiling.Go(func() { t.compileBatch(sources, batch, done) })
	}
	compiling.Wait()
}

func (t *Toolchain) compileBatch(sources []Source, batch []int, done func(int, *program, string, error)) {
	joined, symbols := t.join(sources, batch)
	turns <- struct{}{}
	image, err := t.Compiler.Compile(joined)
	<-turns
	p := &program{diskcache.KeyOf(t.Compiler.ID, fmt.Sprint(joined.Generated), joined.Text), image}
	for at, i := range batch {
		if err != nil && len(batch) > 1 { // so that the error goes to the kernel that is at fault, and to no other
			t.compileBatch(sources, []int{i}, done)
		} else {
			done(i, p, symbols[at], err)
		}
	}
}

// join makes one program of some sources, and returns their names in it.
func (t *Toolchain) join(sources []Source, batch []int) (joined Source, symbols []string) {
	joined = sources[batch[0]]
	if len(batch) == 1 {
		return joined, []string{joined.Name}
	}
	var kernels []gpu.Kernel
	for _, i := range batch {
		kernels = append(kernels, gpu.Kernel{Name: sources[i].Name, Source: sources[i].Text})
	}
	joined.Text, symbols = t.Target.Batch(kernels)
	return joined, symbols
}
