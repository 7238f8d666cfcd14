package tensor

import "fmt"

// SetPrecision turns on mixed precision for the rest of the step: with BF16 or
// F16, layers that multiply matrices work in that type, while weights and their
// gradients keep their own. Float32, the default, turns it off.
func (tx *Tx) SetPrecision(d DType) {
	if d != Float32 && d != BF16 && d != F16 {
		tx.Fail(newError("SetPrecision", fmt.Errorf("the precision is Float32, BF16 or F16, not %v", d)))
	} else if tx != nil {
		tx.precision.Store(uint32(d))
	}
}

// Autocast returns t in the type that SetPrecision chose, for a layer to apply
// to its input. Integers and Float64 stay as they are, as does everything
// without mixed precision.
func (tx *Tx) Autocast(t *Tensor) *Tensor {
	if tx == nil {
		return t
	}
	precision := DType(tx.precision.Load())
	if d := t.DType(); !precision.IsHalf() || !d.IsFloat() || d == Float64 || d == precision {
		return t
	}
	return t.Cast(precision)
}
