package tile

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/kernels"
)

// Epilogue is the maps after a matmul. It runs on each block of sums while that is in cache.
type Epilogue struct{ kernel func(*exec.Bindings) *kernel }

// Block is part of a matmul's result. The lines of Sums are padded to whole vector.Lanes.
type Block struct {
	Matrix, Row, Col, Height, Width int // Matrix counts through the batch
	Sums                            vector.Operand
}

// CompileEpilogue prepares the nest of a matmul's group, for a result that is seen as matrices of that size.
// Blocks will be about blockCols wide.
func CompileEpilogue(n *kernels.Nest, set *vector.Set, overwrites map[int]int, rows, cols, blockCols int) Epilogue {
	l := layout{digits: [3]axis{x, y, batch}, combined: none, extent: point{cols, rows, n.Rows / rows / cols, 1, 1}}
	width := min(blockCols, cols, tileElements)
	l.tile = point{width, min(max(tileElements/vector.Padded(width), 1), rows), 1, 1, 1}
	return Epilogue{byFlag(n, func(assumed map[*kernels.Value]bool) *kernel {
		c := newCompiler(n, l, set, overwrites)
		c.assumed, c.isEpilogue = assumed, true
		c.compile()
		c.allocate()
		return c.kernel
	})}
}

// product is a register that points into the block's sums.
func (c *compiler) product(v *kernels.Value) *register {
	r := c.newRegister(v.DType.Size(), plane|onBatch)
	c.emit(step{dst: r, run: func(f *frame) {
		block := &f.block
		*f.view(r) = block.Sums.Below((f.at[y]-block.Row)*block.Sums.Stride + (f.at[x]-block.Col)*r.size)
	}}, r.axes, 0)
	return r
}

// Run finishes one block.
func (e Epilogue) Run(b *exec.Bindings, block Block) {
	k, f := e.kernel(b), frames.Get().(*frame)
	f.enter(k, b)
	f.block, f.at[batch] = block, block.Matrix
	for f.at[y] = block.Row; f.at[y] < block.Row+block.Height; f.at[y] += k.tile[y] {
		for f.at[x] = block.Col; f.at[x] < block.Col+block.Width; f.at[x] += k.tile[x] {
			f.size = point{min(k.tile[x], block.Col+block.Width-f.at[x]), min(k.tile[y], block.Row+block.Height-f.at[y]), 1, 1, 1}
			f.runBlock()
		}
	}
	f.leave()
}
