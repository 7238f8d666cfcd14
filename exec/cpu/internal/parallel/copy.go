package parallel

// Copy is copy for any number of bytes, between arrays that do not overlap. The built-in cannot be
// interrupted, so a long one would hold up the garbage collector.
func Copy(dst, src []byte) {
	const chunk, bytesPerNs = 256 << 10, 30
	if len(src) <= chunk {
		copy(dst, src)
		return
	}
	For((len(src)+chunk-1)/chunk, float64(len(src))/bytesPerNs, func(first, end int) {
		for start := first * chunk; start < end*chunk; start += chunk {
			Copy(dst[start:], src[start:min(start+chunk, len(src))])
		}
	})
}
