package vector

import "golang.org/x/sys/cpu"

func accelerated() (sets []*Set) {
	if x := &cpu.X86; x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasAVX512VL {
		if x.HasAVX512BF16 && !x.HasAMXBF16 { // those with AMX do this instruction slowly
			paired := *avx512
			paired.Name, paired.Pairs = "avx512bf16", avx512Pairs
			sets = append(sets, &paired)
		}
		sets = append(sets, avx512)
	}
	// Every processor with these also has F16C.
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, avx2)
	}
	return sets
}
