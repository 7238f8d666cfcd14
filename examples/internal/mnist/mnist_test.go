package mnist

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATrainingSetIsNeverPassedOver(t *testing.T) {
	t.Chdir(t.TempDir())
	images := append([]byte{0, 0, 8, 3, 0, 0, 0, 5, 0, 0, 0, 28, 0, 0, 0, 28}, make([]byte, 5*28*28)...)
	labels := []byte{0, 0, 8, 1, 0, 0, 0, 5, 1, 2, 3, 4, 5}
	for name, content := range map[string][]byte{"t10k-images-idx3-ubyte": images, "t10k-labels-idx1-ubyte": labels, "train-labels.idx1-ubyte": labels} {
		require.NoError(t, os.WriteFile(name, content, 0o600))
	}
	_, _, err := Load(".", 28*28)
	assert.ErrorContains(t, err, "train-images-idx3-ubyte")

	require.NoError(t, os.WriteFile("train-images.idx3-ubyte", images, 0o600))
	require.NoError(t, os.Mkdir("train-images-idx3-ubyte", 0o700))
	train, _, err := Load(".", 28*28)
	require.NoError(t, err)
	assert.Equal(t, []int{5, 28 * 28}, train.X.Shape())
}
