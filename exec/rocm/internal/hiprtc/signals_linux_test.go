package hiprtc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/exec/rocm/internal/hiprtc"
	"github.com/weft/weft/internal/dynlib/signaltest"
)

func TestCompilingLeavesSignalsAlone(t *testing.T) {
	if err := hiprtc.Load(); err != nil {
		t.Skip(err)
	}
	signaltest.Check(t, func() {
		_, err := hiprtc.Compile(`extern "C" __global__ void f(float* x) { x[0] = 1; }`, "test.hip", "gfx90a")
		assert.NoError(t, err)
		_, err = hiprtc.Compile("nonsense;", "test.hip", "gfx90a")
		assert.ErrorContains(t, err, "nonsense")
	})
}
