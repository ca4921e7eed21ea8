package web

import (
	"iter"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/server/observe"
)

// Figures are what the metrics derive from.
type Figures struct {
	// Fields are those of INFO and CLUSTER INFO.
	Fields []Field
	// Calls has the counts of each command that has run.
	Calls iter.Seq2[string, *observe.Counts]
}

// Field is a line of INFO.
type Field struct {
	Name, Value string
	Kind        Kind
}

// Kind says what a field's number is.
type Kind uint8

const (
	// Plain is a gauge, or text.
	Plain Kind = iota
	// Bytes is a gauge whose name lacks its unit.
	Bytes
	// Total only grows, until a restart or CONFIG RESETSTAT.
	Total
)

var (
	// described are the texts that label shoal_info.
	described = []string{"shoal_version", "redis_version", "redis_mode", "role", "maxmemory_policy", "cluster_my_phase"}
	// derived fields are better worked out by a query.
	derived = regexp.MustCompile(`^(instantaneous_|latency_percentiles_)|(_human|_perc|_in_days|_per_call|_bits)$`)
	// listed fields have one line for each of something, with several figures.
	listed = regexp.MustCompile(`^(cmdstat_|errorstat_)(.*)$|^(db|slave)(\d+)$`)
	// decimal leaves out ids that happen to be all digits.
	decimal  = regexp.MustCompile(`^-?\d{1,19}(\.\d+)?$`)
	notAWord = regexp.MustCompile(`[^a-z0-9]+`)

	verdicts  = map[string]float64{"ok": 1, "up": 1, "yes": 1, "online": 1, "err": 0, "down": 0, "no": 0, "fail": 0}
	inSeconds = map[string]float64{"usec": 1e-6, "ms": 1e-3, "sec": 1}
)

func metricsHandler(figures func() Figures) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(figures))
	// INFO waits for a script that runs, so scrapes must not pile up.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 8})
}

// collector describes nothing ahead, since INFO's fields come and go.
type collector func() Figures

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	figures, about := c(), prometheus.Labels{}
	for _, field := range figures.Fields {
		switch parts := listed.FindStringSubmatch(field.Name); {
		case parts != nil:
			collectList(out, parts[1]+parts[3], parts[2]+parts[4], field.Value)
		case slices.Contains(described, field.Name):
			about[field.Name] = field.Value
		case field.Name == "cluster_my_shard_in_sync":
			field.Value = strconv.Itoa(len(strings.Fields(strings.ReplaceAll(field.Value, ",", " "))))
			fallthrough
		default:
			collectField(out, field, nil)
		}
	}
	emit(out, "shoal_info", "Always 1. Its labels are INFO's fields.", prometheus.GaugeValue, 1, about)
	emit(out, "shoal_primary", "1 unless the node is a replica.", prometheus.GaugeValue, map[string]float64{"master": 1}[about["role"]], nil)
	for command, counts := range figures.Calls {
		if counts.Histogram.Total() > 0 {
			out <- histogram(command, counts)
		}
	}
}

func collectList(out chan<- prometheus.Metric, list, item, line string) {
	figures, labels := remote.Fields{list: line}.Inner(list), prometheus.Labels{}
	if !utf8.ValidString(item) {
		item = strconv.QuoteToASCII(item) // A script can make up any error code.
	}
	kind := Plain
	switch list {
	case "cmdstat_":
		labels["cmd"], kind = item, Total
		delete(figures, "slowlog_time_ms_max")
	case "errorstat_":
		labels["code"], kind = item, Total
	case "db":
		labels["db"] = item
	case "slave":
		list, labels["replica"] = "replica", net.JoinHostPort(figures["ip"], figures["port"])
		delete(figures, "port")
	}
	for name, value := range figures {
		collectField(out, Field{strings.TrimSuffix(list, "_") + "_" + name, value, kind}, labels)
	}
}

// collectField passes over text.
func collectField(out chan<- prometheus.Metric, field Field, labels prometheus.Labels) {
	word, _, _ := strings.Cut(field.Value, ",")
	value, known := verdicts[word]
	if decimal.MatchString(field.Value) {
		value, _ = strconv.ParseFloat(field.Value, 64)
		known = true
	}
	if !known || derived.MatchString(field.Name) {
		return
	}
	words := notAWord.Split(strings.ToLower(field.Name), -1)
	for i, word := range words {
		if factor, isUnit := inSeconds[word]; isUnit {
			words[i], value = "seconds", value*factor
		}
	}
	name, kind := strings.Join(words, "_"), prometheus.GaugeValue
	switch field.Kind {
	case Bytes:
		name += "_bytes"
	case Total:
		name, kind = strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(name, "total_"), "_count"), "_sum")+"_total", prometheus.CounterValue
	}
	emit(out, "shoal_"+name, "From "+field.Name+" in INFO or CLUSTER INFO.", kind, value, labels)
}

func emit(out chan<- prometheus.Metric, name, help string, kind prometheus.ValueType, value float64, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	out <- metric
}

var durations = prometheus.NewDesc("shoal_command_duration_seconds", "How long commands ran, without waiting for a lane or a commit.", []string{"cmd"}, nil)

// histogram has bounds from 1 µs to 4 s at powers of two nanoseconds, where the counts are exact.
func histogram(command string, counts *observe.Counts) prometheus.Metric {
	buckets := map[float64]uint64{}
	for bound := time.Duration(1 << 10); bound <= 1<<32; bound *= 4 {
		buckets[bound.Seconds()] = uint64(counts.Histogram.Under(bound))
	}
	return prometheus.MustNewConstHistogram(durations, uint64(counts.Histogram.Total()), counts.Took.Seconds(), buckets, command)
}
