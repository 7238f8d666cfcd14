package nvrtc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/exec/cuda/internal/cudatest"
	"github.com/weft/weft/internal/dynlib/signaltest"
)

func TestCompilingLeavesSignalsAlone(t *testing.T) {
	compiler := cudatest.Compiler(t)
	signaltest.Check(t, func() {
		_, err := compiler.Compile(source, "test.cu", 90)
		assert.NoError(t, err)
		_, err = compiler.Compile("nonsense;", "test.cu", 90)
		assert.ErrorContains(t, err, "nonsense")
	})
}
