package soak

import (
	"os"
	"testing"

	"github.com/weft/weft/test/hipcuda"
)

func TestMain(m *testing.M) { os.Exit(hipcuda.Main(m)) }
