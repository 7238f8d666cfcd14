package output

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// File is a path, which is empty if it was not given, and the flag that gave it.
type File struct{ Flag, Path string }

// Check fails if one of the outputs cannot be written, or would replace the input or another of them.
func Check(input File, outputs ...File) error {
	earlier := []File{input}
	for _, f := range outputs {
		if f.Path == "" {
			continue
		}
		for _, other := range earlier {
			if other.Path != "" && samePlace(f.Path, other.Path) {
				return fmt.Errorf("%s and %s both name %s, so one would overwrite the other", other.Flag, f.Flag, f.Path)
			}
		}
		if err := writable(f.Path); err != nil {
			return fmt.Errorf("%s %s: %w", f.Flag, f.Path, err)
		}
		earlier = append(earlier, f)
	}
	return nil
}

// samePlace sees through links, and also compares files that do not exist yet.
func samePlace(a, b string) bool {
	same := func(a, b string) bool {
		first, _ := os.Stat(a)
		second, _ := os.Stat(b)
		return os.SameFile(first, second)
	}
	return same(a, b) || filepath.Base(a) == filepath.Base(b) && same(filepath.Dir(a), filepath.Dir(b))
}

func writable(path string) error {
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		return errors.New("it is a folder; give the path of a file")
	case err == nil && !info.Mode().IsRegular(): // such as /dev/stdout, whose folder does not matter
		return nil
	}
	probe, err := os.CreateTemp(filepath.Dir(path), ".probe-*")
	if err != nil {
		return fmt.Errorf("cannot create a file in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
