package ze

import (
	"errors"
	"fmt"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
	"github.com/weft/weft/exec/ze/internal/ocloc"
	"github.com/weft/weft/kernels/gpu"
)

const (
	language = "-cl-std=CL2.0"
	// OpenCL otherwise lets a division or square root be off by several units, and offsets wrap at 4 GiB.
	buildFlags = "-cl-fp32-correctly-rounded-divide-sqrt -ze-opt-greater-than-4GB-buffer-required"
	// batch is large because the compiler takes as long to start as to compile several kernels.
	batch = 32
)

// chooseFormat returns the first in which a kernel can be built for this card: libocloc's, or else the driver's own.
func (d *driver) chooseFormat() (levelzero.Format, error) {
	var errs []error
	for _, format := range []levelzero.Format{levelzero.SPIRV, levelzero.OpenCLC} {
		_, err := d.compile(gpu.OpenCL.Kernel+" weft_probe(global const ulong* args) {}", format)
		if err == nil {
			return format, nil
		}
		errs = append(errs, err)
	}
	return 0, fmt.Errorf("nothing compiles OpenCL C for %s: install libocloc (intel-ocloc, or intel-opencl-icd on Debian 12), "+
		"or a compute runtime of version 25.44 or later (libocloc: %w; the driver: %w)", d.Device.Name, errs[0], errs[1])
}

func (d *driver) compiler(chosen func() (levelzero.Format, error)) card.Compiler {
	g := d.Device
	return card.Compiler{
		ID:    fmt.Sprintf("Level Zero driver %#x for %#04x %q, %s %s", g.DriverVersion, g.ID, g.Name, language, buildFlags),
		Batch: batch,
		Compile: func(s card.Source) ([]byte, error) {
			format, err := chosen()
			if err != nil {
				return nil, err
			}
			return d.compile(s.Text, format)
		},
	}
}

// compile gives machine code, so that the cache on disk also saves the driver's part of the work, which is the larger.
func (d *driver) compile(source string, format levelzero.Format) ([]byte, error) {
	m, err := d.build(source, format)
	if err != nil {
		return nil, err
	}
	image, err := m.Native()
	return image, errors.Join(err, m.Destroy())
}

func (d *driver) build(source string, format levelzero.Format) (levelzero.Module, error) {
	if format == levelzero.OpenCLC {
		return d.NewModule(format, []byte(source+"\x00"), language+" "+buildFlags)
	}
	spirv, err := ocloc.ToSPIRV(source, fmt.Sprintf("%#04x", d.Device.ID), language)
	if err != nil {
		return 0, err
	}
	return d.NewModule(format, spirv, buildFlags)
}
