package conformance

import (
	"os"
	"testing"

	"github.com/weft/weft/test/hipcuda"
	"github.com/weft/weft/test/intel/audit"
)

func TestMain(m *testing.M) { os.Exit(audit.Intel(hipcuda.Main(m))) }
