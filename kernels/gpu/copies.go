package gpu

import (
	"fmt"
	"strings"
)

// CopyVector is the bytes that each thread of PrintCopies's kernel moves.
const CopyVector = 16

// PrintCopies returns a kernel that does several small copies, each with that many threads, in blocks of one warp.
// For each it takes a source, a destination and a count of vectors.
func (t Target) PrintCopies(copies, threads int) Kernel {
	pointer := fmt.Sprintf(t.Vector, "u32", CopyVector/4) + "*"
	var params []string
	var body strings.Builder
	fmt.Fprintf(&body, "  u32 n = %s * %d + %s, copy = n / %d, i = n %% %[4]d;\n  %s\n", t.Block, t.Warp, t.Thread, threads, t.AwaitEarlier)
	for i := range copies {
		params = append(params, fmt.Sprintf("%s a%d, %[1]s a%[3]d, u64 a%d", pointer, 3*i, 3*i+1, 3*i+2))
		fmt.Fprintf(&body, "  if (copy == %d && i < %s) (%s)[i] = (%s)[i];\n", i, t.argument("u64", 3*i+2), t.argument(pointer, 3*i+1), t.argument(pointer, 3*i))
	}
	if t.Table != "" {
		params = []string{t.Table + " const u64* args"}
	}
	const name = prefix + "stage"
	return Kernel{Name: name, Source: fmt.Sprintf("%s\n%s %s(%s) {\n%s}\n", t.Prelude, t.Kernel, name, strings.Join(params, ", "), &body)}
}
