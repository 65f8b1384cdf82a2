package progress

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const maxPageSize = 16 << 20

// PrometheusConfig names the series that show a workload's progress.
type PrometheusConfig struct {
	PageConfig `mapstructure:",squash"`
	// Metric is a counter that rises with progress.
	Metric Series `mapstructure:"metric"`
	// PendingMetrics are gauges of waiting or running work. If there are none, work is always pending.
	PendingMetrics []Series `mapstructure:"pending_metrics"`
}

// Series selects the series of a metric, as in name or name{label="value"}.
type Series string

// Validate implements the Collector's configuration check.
func (s Series) Validate() error {
	_, _, err := s.parse()
	return err
}

// parse appends a value to the selector, and parses the result as a sample.
func (s Series) parse() (name string, labels []*dto.LabelPair, err error) {
	families, err := parseText(strings.NewReader(string(s) + " 1\n"))
	for name, family := range families {
		if sample := family.GetMetric(); err == nil && len(families) == 1 && len(sample) == 1 && sample[0].TimestampMs == nil {
			return name, sample[0].GetLabel(), nil
		}
	}
	return "", nil, fmt.Errorf(`%q is not a metric selector: give a name, or name{label="value"}`, string(s))
}

func parseText(text io.Reader) (map[string]*dto.MetricFamily, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(text)
}

type selector struct {
	name   string
	labels []*dto.LabelPair
}

func (s selector) sum(families map[string]*dto.MetricFamily) (float64, error) {
	var sum float64
	var found bool
	for _, sample := range families[s.name].GetMetric() {
		lacks := func(wanted *dto.LabelPair) bool {
			return !slices.ContainsFunc(sample.GetLabel(), func(label *dto.LabelPair) bool {
				return label.GetName() == wanted.GetName() && label.GetValue() == wanted.GetValue()
			})
		}
		if !slices.ContainsFunc(s.labels, lacks) {
			sum += sample.GetUntyped().GetValue()
			found = true
		}
	}
	if !found || math.IsNaN(sum) || math.IsInf(sum, 0) {
		return 0, fmt.Errorf("the page has no value for %s", s.name)
	}
	return sum, nil
}

// Prometheus reads progress from a page of metrics.
type Prometheus struct {
	page *Page
	// selectors holds the progress counter first, and then the gauges of pending work.
	selectors []selector

	last  *float64
	total uint64
}

// NewPrometheus returns a source, from a configuration that has been validated.
func NewPrometheus(ctx context.Context, config *PrometheusConfig) (*Prometheus, error) {
	page, err := NewPage(ctx, &config.PageConfig)
	p := &Prometheus{page: page}
	for _, series := range append([]Series{config.Metric}, config.PendingMetrics...) {
		name, labels, parseErr := series.parse()
		p.selectors = append(p.selectors, selector{name, labels})
		err = errors.Join(err, parseErr)
	}
	return p, err
}

// Read fetches the page.
func (p *Prometheus) Read(ctx context.Context) (Progress, error) {
	work, err := p.read(ctx)
	if err != nil {
		work = watchdog.WorkUnknown
	}
	return Progress{Total: p.total, Work: work}, err
}

func (p *Prometheus) read(ctx context.Context) (watchdog.Work, error) {
	var families map[string]*dto.MetricFamily
	err := p.page.fetch(ctx, func(body io.Reader) (err error) {
		families, err = p.parse(body)
		return err
	})
	if err != nil {
		return 0, err
	}
	count, err := p.selectors[0].sum(families)
	if err != nil {
		return 0, err
	}
	// A counter that decreases was reset, which also counts as progress.
	if p.last != nil && count != *p.last {
		p.total += uint64(min(max(count-*p.last, 1), 1<<53))
	}
	p.last = &count

	work := watchdog.WorkPending
	if len(p.selectors) > 1 {
		work = watchdog.WorkNone
	}
	for _, gauge := range p.selectors[1:] {
		pending, sumErr := gauge.sum(families)
		if pending > 0 {
			return watchdog.WorkPending, nil
		}
		err = errors.Join(err, sumErr)
	}
	return work, err
}

// parse passes only the selected metrics' lines to the parser. That is faster on a large page,
// and without the TYPE lines a histogram's _count and _sum are parsed as ordinary series.
func (p *Prometheus) parse(body io.Reader) (map[string]*dto.MetricFamily, error) {
	names := make([][]byte, len(p.selectors))
	for i, s := range p.selectors {
		names[i] = []byte(s.name)
	}
	var wanted bytes.Buffer
	limited := &io.LimitedReader{R: body, N: maxPageSize + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxPageSize+2)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if slices.ContainsFunc(names, func(name []byte) bool { return bytes.HasPrefix(bytes.TrimPrefix(line, []byte(`{"`)), name) }) {
			wanted.Write(line)
			wanted.WriteByte('\n')
		}
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("the page is over %d MiB", maxPageSize>>20)
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return parseText(&wanted)
}
