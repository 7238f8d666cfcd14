package card

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Collector returns a Compiler for Dry that only writes each kernel, with that extension, to the folder
// that WEFT_TEST_KERNELS names. Compiling them all together is far quicker than plan by plan.
func Collector(extension string) (Compiler, error) {
	folder := os.Getenv("WEFT_TEST_KERNELS")
	if folder == "" {
		return Compiler{}, errors.New("WEFT_TEST_KERNELS must name a folder for the kernels")
	}
	return Compiler{Compile: func(s Source) ([]byte, error) {
		return nil, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%x%s", sha256.Sum256([]byte(s.Text)), extension)), []byte(s.Text), 0o600)
	}}, nil
}
