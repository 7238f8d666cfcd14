package mnist

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// Digits are images, with pixels from 0 to 1, and their classes.
type Digits struct{ X, Labels *tensor.Tensor }

// Load reads a folder of IDX files, gzipped or not, and gives each image that shape.
// It holds out the last fifth of the test set if there is no training set.
func Load(folder string, shape ...int) (train, test Digits, err error) {
	if test, err = digits(folder, "t10k", shape); err != nil {
		return train, test, err
	}
	if train, err = digits(folder, "train", shape); !errors.Is(err, errNoSet) {
		return train, test, err
	}
	split := test.X.Dim(0) * 4 / 5
	rows := func(from, to int) Digits { return Digits{test.X.Slice(0, from, to), test.Labels.Slice(0, from, to)} }
	return rows(0, split), rows(split, tensor.End), nil
}

var errNoSet = errors.New("-data needs a folder with MNIST's files")

func digits(folder, set string, shape []int) (Digits, error) {
	images, imagesErr := readIDX(folder, set+"-images", "idx3-ubyte")
	labels, labelsErr := readIDX(folder, set+"-labels", "idx1-ubyte")
	if errors.Is(imagesErr, fs.ErrNotExist) && errors.Is(labelsErr, fs.ErrNotExist) {
		return Digits{}, fmt.Errorf("%w: %w", errNoSet, imagesErr)
	}
	if err := cmp.Or(imagesErr, labelsErr); err != nil {
		return Digits{}, err
	}
	if n := labels.Size(); n < 2 || labels.Rank() != 1 || images.Dim(0) != n || images.Size() != n*28*28 {
		return Digits{}, fmt.Errorf("the %s files in %s have shapes %v and %v, not [n 28 28] and [n] with n above 1", set, folder, images.Shape(), labels.Shape())
	}
	return Digits{images.Reshape(append([]int{-1}, shape...)...).Cast(tensor.Float32).DivScalar(255), labels.Cast(tensor.Int64)}, nil
}

// readIDX also finds a file with a dot before its ending, as some copies have it.
func readIDX(folder, name, ending string) (*tensor.Tensor, error) {
	usual := filepath.Join(folder, name+"-"+ending)
	for _, path := range []string{usual, usual + ".gz", filepath.Join(folder, name+"."+ending)} {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return tensorio.ReadIDX(path)
		}
	}
	return tensorio.ReadIDX(usual) // for its error
}
