package ocloc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/exec/ze/internal/ocloc"
	"github.com/weft/weft/internal/dynlib"
	"github.com/weft/weft/internal/dynlib/signaltest"
)

func TestCompilingLeavesSignalsAlone(t *testing.T) {
	if _, err := dynlib.Open("libocloc.so"); err != nil {
		t.Skip(err)
	}
	signaltest.Check(t, func() {
		_, err := ocloc.ToSPIRV("kernel void f(global float* x) { x[0] = 1; }", "dg2", "")
		assert.NoError(t, err)
		_, err = ocloc.ToSPIRV("nonsense;", "dg2", "")
		assert.ErrorContains(t, err, "nonsense")
	})
}
