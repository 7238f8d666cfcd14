package main

import "fmt"

// plot draws the losses against the steps, as SVG.
func plot(history []report) []byte {
	const left, right, top, bottom, ticks = 60, 610, 40, 360, 4
	low, high, steps := history[0].Train, history[0].Train+0.01, float64(history[len(history)-1].Step)
	for _, r := range history {
		low, high = min(low, r.Train, r.Validation), max(high, r.Train, r.Validation)
	}
	x := func(step float64) float64 { return left + (right-left)*step/steps }
	y := func(loss float64) float64 { return bottom - (bottom-top)*(loss-low)/(high-low) }

	var svg []byte
	add := func(format string, args ...any) { svg = fmt.Appendf(svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="640" height="410" font-family="sans-serif" font-size="13" text-anchor="middle">`)
	add(`<rect width="640" height="410" fill="white"/><text x="30" y="20">loss</text><text x="335" y="402">step</text>`)
	for i := range ticks + 1 {
		loss, step := low+(high-low)*float64(i)/ticks, steps*float64(i)/ticks
		add(`<path d="M%d %.1fH%d" stroke="#ddd"/><text x="30" y="%.1f">%.2f</text>`, left, y(loss), right, y(loss)+4, loss)
		add(`<text x="%.1f" y="382">%.0f</text>`, x(step), step)
	}
	line := func(name, color string, labelX int, loss func(report) float64) {
		var points []byte
		for _, r := range history {
			points = fmt.Appendf(points, "%.1f,%.1f ", x(float64(r.Step)), y(loss(r)))
			add(`<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`, x(float64(r.Step)), y(loss(r)), color)
		}
		add(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, points, color)
		add(`<text x="%d" y="20" fill="%s">%s</text>`, labelX, color, name)
	}
	line("train", "#0072b2", 510, func(r report) float64 { return r.Train })
	line("validation", "#d55e00", 580, func(r report) float64 { return r.Validation })
	add(`</svg>`)
	return svg
}
