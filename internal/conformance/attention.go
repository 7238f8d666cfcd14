package conformance

import (
	"strings"

	"github.com/weft/weft/tensor"
)

// attention sets the fields that options names: Causal, and the others to operands in turn.
func attention(q, k, v *tensor.Tensor, options string, scale float64, operands ...*tensor.Tensor) *tensor.Tensor {
	c := tensor.AttentionConfig{Scale: scale}
	fields := map[string]**tensor.Tensor{"Offset": &c.Offset, "Mask": &c.Mask, "Bias": &c.Bias, "Keep": &c.Keep}
	for name := range strings.FieldsSeq(options) {
		if name == "Causal" {
			c.Causal = true
		} else {
			*fields[name], operands = operands[0], operands[1:]
		}
	}
	return tensor.Attention(q, k, v, c)
}
