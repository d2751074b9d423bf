package workspaces

import "edk/workspaces/internal/profile"

type (
	// A Summary describes every value of one field. Nothing in it is sampled.
	Summary = profile.Summary
	// A Bin is one bar of a Summary's histogram.
	Bin = profile.Bin
	// ChartOptions select the kind of chart and its fields.
	ChartOptions = profile.ChartOptions
	// A Chart is downsampled points, and the method that produced them.
	Chart = profile.Chart
	// A Point is one point or bar of a Chart.
	Point = profile.Point
)

// Summarize describes each field of the rows, and counts them. It reads them twice, in bounded memory.
func (r *Rows) Summarize() (summaries []Summary, rowCount int, err error) {
	return r.newProfileInput().Summarize()
}

// Chart downsamples the rows to a chart, in bounded memory.
func (r *Rows) Chart(o ChartOptions) (*Chart, error) { return r.newProfileInput().Chart(o) }

func (r *Rows) newProfileInput() profile.Input {
	return profile.Input{Job: r.job, Stream: r.Stream, Schema: r.Schema, Rows: r.page}
}
