package gpu

import "math"

// The estimates count the cycles of the busiest processor. In each it issues an instruction
// for four warps, or moves 128 bytes of shared memory. The constants are fitted to an H100.

// convNs estimates a generated convolution's time, with that of the sum over its parts.
func (t Target) convNs(c *convTiling, sharedBytes int) (ns float64) {
	const (
		cyclesPerNs    = 1.75
		latency        = 900.0 // of a load from the card's memory
		loadedPerCycle = 36.0  // bytes
		registers      = 256   // for each thread, if a processor has one block
	)
	needed := c.sumsPerWorker() + 56 + c.prefetched()*min(c.chunks()-1, 1)*5/4
	if c.way == byDoubles {
		needed += c.sumsPerWorker()
	}
	if needed > registers+8 {
		return math.Inf(1)
	}
	input, filters := c.loaded()
	loading := float64((input+filters)*c.DType.Size()) / loadedPerCycle
	staging, multiplying := float64(c.prefetched())*20+80, c.multiplyingCycles()
	results, chunks := float64(c.tile[convFilter]*c.columns()), float64(c.chunks())
	busy := chunks*max(multiplying+staging, loading) + results*(float64(c.splits)/12+0.1)
	// Other blocks on the processor work during this.
	waiting := 1.5*latency + loading + (chunks-1)*max(0, latency+loading-multiplying) + float64(8*c.splits)

	resident := max(1, min(registers/needed, t.SharedBytes/(sharedBytes+1024)))
	waves := ceilDiv(c.blocks(), t.Processors)
	ns = launchNs + (float64(waves)*busy+float64(ceilDiv(waves, resident))*waiting)/cyclesPerNs
	if c.parts != [2]int{1, 1} {
		ns += launchNs + 1.5*4*results*float64(c.blocks())/float64(bytesPerNs*t.Processors)
	}
	return ns
}

// multiplyingCycles is what a block takes to multiply one chunk.
func (t *convTiling) multiplyingCycles() float64 {
	if t.way == byThreads {
		return float64(ceilDiv(t.steps(), t.splits)) * t.stepCycles()
	}
	lefts, octets := t.own[convFilter]/fragment, t.octets()
	if t.way == byHalves {
		return float64(t.paddedDepth()/fragment*t.warps) * max(0.85*float64(lefts*octets), 4.2*float64(lefts+ceilDiv(octets, 2)))
	}
	perLoad := 0.6
	if _, found := t.sharedLoop(); found {
		perLoad = 0.2
	}
	return float64(t.paddedDepth()/octet*t.warps) * (8*float64(lefts*octets) + perLoad*float64(4*lefts+2*octets) + 2)
}

// stepCycles is what all of a block's plain threads take for one step each.
func (t *convTiling) stepCycles() float64 {
	taps, run := t.own[convFilterRow]*t.own[convFilterCol], t.patchRun()
	rows := min(t.Span(0, t.own[convRow], t.own[convFilterRow]), t.own[convRow]*t.own[convFilterRow])
	cols := min(ceilDiv(t.Span(1, t.own[convCol], t.own[convFilterCol]), run), t.own[convCol]*t.own[convFilterCol])
	patchLoads, filterLoads := t.own[convImage]*rows*cols, taps*t.own[convFilter]/t.filterRun()
	warps, sharers := ceilDiv(t.splits*t.allWorkers(), 32), min(t.workers(convFilter), 2)
	issued := float64(ceilDiv(warps, 4)*(taps*t.sumsPerWorker()+2*(patchLoads+filterLoads)+24)) * 1.1
	moved := float64(warps*(patchLoads*ceilDiv(run, sharers)+filterLoads*ceilDiv(t.filterRun(), 2))) * 1.3
	return max(issued, moved) + float64(40/ceilDiv(warps, 4))
}
