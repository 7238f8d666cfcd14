package cublaslt

import (
	"testing"
	"unsafe"

	"github.com/weft/weft/internal/dynlib/abitest"
)

func TestBindingsMatchHeader(t *testing.T) {
	var result heuristicResult
	abitest.Check(t, "#include <cublasLt.h>", functions, abitest.Facts{
		"CUBLAS_STATUS_ALLOC_FAILED":   statusAllocFailed,
		"CUBLAS_STATUS_NOT_SUPPORTED":  statusNotSupported,
		"CUDA_R_16F":                   uintptr(F16),
		"CUDA_R_16BF":                  uintptr(BF16),
		"CUDA_R_32F":                   uintptr(F32),
		"CUDA_R_64F":                   uintptr(F64),
		"CUBLAS_COMPUTE_32F":           computeF32,
		"CUBLAS_COMPUTE_64F":           computeF64,
		"CUBLAS_COMPUTE_32F_FAST_TF32": computeTF32,
		"CUBLAS_OP_T":                  transposed,

		"CUBLASLT_EPILOGUE_DEFAULT":   epilogueNone,
		"CUBLASLT_EPILOGUE_RELU":      epilogueReLU,
		"CUBLASLT_EPILOGUE_BIAS":      epilogueBias,
		"CUBLASLT_EPILOGUE_RELU_BIAS": epilogueReLU | epilogueBias,

		"CUBLASLT_MATMUL_DESC_TRANSA":                 operationTransposeA,
		"CUBLASLT_MATMUL_DESC_TRANSB":                 operationTransposeB,
		"CUBLASLT_MATMUL_DESC_EPILOGUE":               operationEpilogue,
		"CUBLASLT_MATMUL_DESC_BIAS_POINTER":           operationBias,
		"CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT":          layoutBatchCount,
		"CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET": layoutBatchStride,
		"CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES":    preferenceMaxWorkspace,
		"CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK":  preferenceReductions,
		"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES":  preferenceAlignA,
		"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES":  preferenceAlignB,
		"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES":  preferenceAlignC,
		"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES":  preferenceAlignD,
		"CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE":      reduceInComputeType,

		"sizeof(cublasLtMatmulAlgo_t)":                             unsafe.Sizeof(result.algorithm),
		"sizeof(cublasLtMatmulHeuristicResult_t)":                  unsafe.Sizeof(result),
		"offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize)": unsafe.Offsetof(result.workspace),
		"offsetof(cublasLtMatmulHeuristicResult_t, state)":         unsafe.Offsetof(result.status),
	})
}
