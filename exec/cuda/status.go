package cuda

import "github.com/weft/weft/exec/cuda/internal/cublaslt"

func (b *blas) Status() (string, error) { return "cuBLASLt", cublaslt.Load(b.major) }
