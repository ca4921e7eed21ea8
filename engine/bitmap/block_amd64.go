package bitmap

import "golang.org/x/sys/cpu"

func accelerated() (sets []kernels) {
	if cpu.X86.HasAVX2 {
		sets = append(sets, kernels{andAVX2, orAVX2, andNotAVX2, countAVX2})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasAVX512VPOPCNTDQ {
		sets = append(sets, kernels{andAVX2, orAVX2, andNotAVX2, countAVX512})
	}
	return sets
}

func andAVX2(to, a, b *block)
func orAVX2(to, a, b *block)
func andNotAVX2(to, a, b *block)
func countAVX2(blocks []byte) int
func countAVX512(blocks []byte) int
