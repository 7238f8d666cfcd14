// Package hipcuda tests the CUDA and ROCm back ends with no GPU, on the stand-in driver in the folder driver.
//
// The stand-in serves the CUDA driver, NVRTC, HIP, hipRTC and rocBLAS, and really runs kernels. The back
// ends find it as they find the real libraries. This package has its controls, and tests of its strictness
// and of how the back ends meet failures. They skip unless WEFT_TEST_HIPCUDA names the folder that it
// was built in, as it does under .ci/amd. The README here lists what it checks.
package hipcuda
