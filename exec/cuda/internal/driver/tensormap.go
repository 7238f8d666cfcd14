package driver

import (
	"unsafe"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/internal/cudalike"
)

var cuTensorMapEncodeTiled = functions.Func("cuTensorMapEncodeTiled")

const (
	tensorMapWords     = 16
	tensorMapAlignment = 128

	tensorMapUint16     = 1
	tensorMapSwizzle128 = 3
	tensorMapPromote128 = 2
)

// tensorMaps is room for a launch's CUtensorMaps, wherever in it they are aligned, and for what they are made from.
type tensorMaps struct {
	words      [cudalike.MaxArgs + tensorMapAlignment/8]uint64
	sizes      [2]uint64
	pitch      uint64
	box, steps [2]uint32
}

// withArgs calls use with a frame, and the kernel's parameters in it. An array of l's TensorMaps replaces the first arguments.
func withArgs(l *card.Launch, args []uint64, use func(p *params, args **uint64) error) error {
	return frames.With(args, func(f *cudalike.Frame[params]) error {
		if len(l.TensorMaps) == 0 {
			return use(&f.Params, &f.Args[0])
		}
		t := &f.Params.maps
		aligned := t.words[-uintptr(unsafe.Pointer(&t.words))%tensorMapAlignment/8:]
		for i, m := range l.TensorMaps {
			t.sizes, t.pitch = [2]uint64{uint64(m.Length), uint64(m.Lines)}, uint64(m.PitchBytes)
			t.box, t.steps = [2]uint32{64, uint32(m.BoxLines)}, [2]uint32{1, 1}
			err := api.CallPinned(cuTensorMapEncodeTiled, uintptr(unsafe.Pointer(&aligned[i*tensorMapWords])), tensorMapUint16, 2, uintptr(args[i])+uintptr(m.OffsetBytes),
				uintptr(unsafe.Pointer(&t.sizes)), uintptr(unsafe.Pointer(&t.pitch)), uintptr(unsafe.Pointer(&t.box)), uintptr(unsafe.Pointer(&t.steps)),
				0, tensorMapSwizzle128, tensorMapPromote128, 0)
			if err != nil {
				return err
			}
		}
		first := &f.Args[len(l.TensorMaps)-1]
		defer func(own *uint64) { *first = own }(*first)
		*first = &aligned[0]
		return use(&f.Params, first)
	})
}
