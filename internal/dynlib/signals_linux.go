//go:build !nogpu && !android && (amd64 || arm64)

package dynlib

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

var denying sync.Mutex

// DenySignals keeps the loaded libraries whose file names start so from changing signal handlers.
//
// Compilers that began as programs install their own for the length of a call, and some put Go's back
// without its flags. A SIGTERM, or a nil pointer in any goroutine, then crashes the process.
// None has a switch for that, so their imports of signal and sigaction get a function that only returns 0.
func DenySignals(prefixes ...string) {
	denying.Lock()
	defer denying.Unlock()
	if err := denySignals(prefixes); err != nil {
		fmt.Fprintf(os.Stderr, "weft: %s may disturb this program's signal handlers: %v\n", prefixes[0], err)
	}
}

func denySignals(prefixes []string) error {
	harmless, err := lookup(purego.RTLD_DEFAULT, "sched_yield")
	if err != nil {
		return err
	}
	all, err := mappings()
	for _, m := range all {
		named := func(prefix string) bool { return strings.HasPrefix(filepath.Base(m.path), prefix) }
		if m.offset != 0 || !slices.ContainsFunc(prefixes, named) {
			continue
		}
		slots, failed := importSlots(m.path, "signal", "sigaction")
		for _, slot := range slots {
			failed = errors.Join(failed, all.store(m.start+slot, harmless))
		}
		err = errors.Join(err, failed)
	}
	return err
}

// importSlots returns where a library keeps the addresses of some functions, counted from its start in memory.
func importSlots(path string, names ...string) (slots []uintptr, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return nil, err
	}
	wanted := map[uint32]bool{}
	for i, s := range symbols {
		if s.Section == elf.SHN_UNDEF && slices.Contains(names, s.Name) {
			wanted[uint32(i+1)] = true // the list leaves out symbol 0
		}
	}
	first := file.Progs[slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })]
	// The second table is far larger, and has calls only if the library was built with -fno-plt.
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		section, sought := file.Section(name), maps.Clone(wanted)
		if section == nil || len(sought) == 0 {
			continue
		}
		table := make([]elf.Rela64, int(section.Size)/binary.Size(elf.Rela64{}))
		if err := binary.Read(section.Open(), file.ByteOrder, table); err != nil {
			return nil, err
		}
		for _, r := range table {
			if symbol := elf.R_SYM64(r.Info); sought[symbol] {
				slots = append(slots, uintptr(r.Off-first.Vaddr+first.Off))
				delete(wanted, symbol)
			}
		}
	}
	return slots, nil
}

// mapping is a line of /proc/self/maps.
type mapping struct {
	start, end, offset uintptr
	permissions, path  string
}

type addressSpace []mapping

func mappings() (all addressSpace, err error) {
	text, err := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(text)) {
		var m mapping
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &m.start, &m.end, &m.permissions, &m.offset); err != nil {
			return nil, err
		}
		if i := strings.IndexByte(line, '/'); i >= 0 {
			m.path = strings.TrimSuffix(line[i:], "\n")
			all = append(all, m)
		}
	}
	return all, err
}

// store writes a word of a library's data, which the loader may have made read-only.
func (all addressSpace) store(address, value uintptr) error {
	i := slices.IndexFunc(all, func(m mapping) bool { return m.start <= address && address < m.end })
	if i < 0 || all[i].permissions != "rw-p" && all[i].permissions != "r--p" {
		return fmt.Errorf("%#x is not in a library's data", address)
	}
	size := uintptr(os.Getpagesize())
	page := bytesAt(address&^(size-1), size)
	if err := syscall.Mprotect(page, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
		return err
	}
	binary.NativeEndian.PutUint64(page[address%size:], uint64(value))
	if all[i].permissions == "r--p" {
		return syscall.Mprotect(page, syscall.PROT_READ)
	}
	return nil
}

func bytesAt(address, size uintptr) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}
