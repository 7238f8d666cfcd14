package audit

import (
	"fmt"

	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/test/intel"
)

// Intel is given the exit code of some tests, and returns it unless the default device, once closed, has leaked.
func Intel(code int) int {
	d := devices.InUse()
	if code != 0 || d == nil || !intel.Present() {
		return code
	}
	tensor.Seed(0) // lets go of the default generator's state
	closeErr := d.Close()
	if live, err := intel.Live(); live != 0 || err != nil || closeErr != nil {
		fmt.Printf("FAIL: %d of Level Zero's objects leaked (closing: %v; counting: %v)\n", live, closeErr, err)
		return 1
	}
	return 0
}
