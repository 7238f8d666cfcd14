package bridge

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

var (
	// Device returns what a device wraps.
	Device func(device any) *exec.Device
	// Buffer computes a tensor for op, and returns its memory. It must not be placed on another device.
	Buffer func(op string, tensor, device any) (*exec.Buffer, error)
	// Tensor returns op's result on a device, in the memory that provide gives it.
	Tensor func(op string, device any, d graph.DType, shape []int, provide func(bytes int) (*exec.Buffer, error)) any
)
