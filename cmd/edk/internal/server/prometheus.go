package server

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// An exposition is a response in Prometheus's text format, version 0.0.4. The client libraries are not used,
// because their package initialization adds 0.5 to 2 ms to every command.
type exposition struct {
	text   []byte
	family string // the name of the metric being written
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (e *exposition) startFamily(name, metricType, help string) {
	e.family, e.text = name, fmt.Appendf(e.text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, metricType)
}

// addSample adds a sample of the current family. labelPairs alternates names and values.
func (e *exposition) addSample(suffix string, value float64, labelPairs ...string) {
	var labels []string
	for pair := range slices.Chunk(labelPairs, 2) {
		labels = append(labels, pair[0]+`="`+labelEscaper.Replace(strings.ToValidUTF8(pair[1], "\uFFFD"))+`"`)
	}
	e.text = append(e.text, e.family+suffix...)
	if labels != nil {
		e.text = fmt.Appendf(e.text, "{%s}", strings.Join(labels, ","))
	}
	e.text = fmt.Appendf(e.text, " %s\n", formatFloat(value))
}

func formatFloat(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (e *exposition) addGauge(name, help string, value float64) {
	e.startFamily(name, "gauge", help)
	e.addSample("", value)
}

// addFamily adds a metric with one label, which takes each key of values.
func (e *exposition) addFamily(name, metricType, help, label string, values map[string]float64) {
	e.startFamily(name, metricType, help)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		e.addSample("", values[key], label, key)
	}
}

// latencyBounds are the inclusive upper bounds of a histogram's buckets, in seconds.
var latencyBounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120}

type histogram struct {
	bucketCounts [len(latencyBounds) + 1]float64 // the last is unbounded
	sum          float64
}

func (h *histogram) observe(seconds float64) {
	bucket, _ := slices.BinarySearch(latencyBounds[:], seconds)
	h.bucketCounts[bucket]++
	h.sum += seconds
}

func (e *exposition) addHistogram(name, help string, h *histogram) {
	e.startFamily(name, "histogram", help)
	count := 0.0
	for i, bucketCount := range h.bucketCounts {
		bound := "+Inf"
		if i < len(latencyBounds) {
			bound = formatFloat(latencyBounds[i])
		}
		count += bucketCount
		e.addSample("_bucket", count, "le", bound)
	}
	e.addSample("_sum", h.sum)
	e.addSample("_count", count)
}
