package tensor

import (
	"fmt"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/bridge"
)

func init() {
	bridge.Device = func(d any) *exec.Device { return d.(*Device).exec }
	bridge.Buffer = func(op string, tensor, device any) (*exec.Buffer, error) {
		t, d := tensor.(*Tensor), device.(*Device)
		if t.Err() == nil && t.Device() != d {
			if t.device != nil {
				return nil, fmt.Errorf("the tensor is on %v, not %v; move it with To", t.device, d)
			}
			t = t.To(d)
		}
		v, err := t.compute(op)
		if err != nil {
			return nil, err
		}
		return v.buffer, v.faults.wait()
	}
	bridge.Tensor = func(op string, device any, d DType, shape []int, provide func(int) (*exec.Buffer, error)) any {
		t := build(op, func() (*graph.Node, error) {
			like, err := graph.New(graph.Spec{Op: graph.Const, DType: d, Shape: slices.Clone(shape)})
			if err != nil {
				return nil, err
			}
			buffer, err := provide(like.Bytes())
			return graph.NewInput(d, like.Shape, &value{buffer: buffer}, nil), err
		})
		t.device = device.(*Device)
		return t
	}
}
