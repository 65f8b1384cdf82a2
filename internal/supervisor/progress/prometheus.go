package progress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// PrometheusConfig names the series that show a workload's progress.
type PrometheusConfig struct {
	PageConfig `mapstructure:",squash"`
	// Metric is a counter that rises with progress. Metrics are more such counters. The page must have at least one of them.
	Metric  Series   `mapstructure:"metric"`
	Metrics []Series `mapstructure:"metrics"`
	// PendingMetrics are gauges of waiting or running work. If there are none, work is always pending.
	PendingMetrics []Series `mapstructure:"pending_metrics"`
	// TestRequest gives the workload real work when it seems to stall, because its gauges may be out of date.
	TestRequest configoptional.Optional[RequestConfig] `mapstructure:"test_request"`
}

// Validate implements the Collector's configuration check.
func (c *PrometheusConfig) Validate() error {
	if len(c.counters()) == 0 {
		return errors.New("no counter of progress is configured: give metric or metrics")
	}
	return c.PageConfig.Validate()
}

func (c *PrometheusConfig) counters() []Series {
	if c.Metric == "" {
		return c.Metrics
	}
	return append([]Series{c.Metric}, c.Metrics...)
}

// RequestConfig configures a request. It is a POST if it has a body, which is JSON.
type RequestConfig struct {
	PageConfig `mapstructure:",squash"`
	Body       string `mapstructure:"body"`
}

// Prometheus reads progress from a page of metrics.
type Prometheus struct {
	page *Page
	// selectors holds the progress counters first, and then the gauges of pending work.
	selectors []selector
	counters  int
	// test is nil if no test request is configured.
	test *testRequest

	last  *float64
	total uint64
}

// NewPrometheus returns a source, from a configuration that has been validated.
func NewPrometheus(ctx context.Context, config *PrometheusConfig, stallTimeout time.Duration) (*Prometheus, error) {
	page, err := newRedirectingPage(ctx, &config.PageConfig)
	p := &Prometheus{page: page, counters: len(config.counters())}
	for _, series := range slices.Concat(config.counters(), config.PendingMetrics) {
		selector, parseErr := series.selector()
		p.selectors = append(p.selectors, selector)
		err = errors.Join(err, parseErr)
	}
	if request := config.TestRequest.Get(); request != nil {
		page, pageErr := newRedirectingPage(ctx, &request.PageConfig)
		p.test = &testRequest{page: page, body: request.Body, after: stallTimeout / 2}
		err = errors.Join(err, pageErr)
	}
	return p, err
}

// String returns the page's URL without its credentials and query.
func (p *Prometheus) String() string { return p.page.String() }

// Read fetches the page. If only the test request fails, it returns that error with a usable result.
func (p *Prometheus) Read(ctx context.Context) (Progress, error) {
	result, err := p.read(ctx)
	if err != nil || p.test == nil {
		return result, err
	}
	if p.test.sendIfDue(ctx, result) {
		return p.read(ctx)
	}
	if _, reached := host.OwnLimit(p.test.err); reached {
		result.Work = watchdog.WorkUnknown
	}
	return result, p.test.err
}

func (p *Prometheus) read(ctx context.Context) (Progress, error) {
	var work watchdog.Work
	err := p.page.fetch(ctx, "", func(response *http.Response) error {
		sums, err := sumSeries(response.Body, p.selectors)
		if err == nil {
			err = p.count(sums[:p.counters])
		}
		if err == nil {
			work, err = pendingWork(sums[p.counters:])
		}
		return err
	})
	if err != nil {
		work = watchdog.WorkUnknown
	}
	return Progress{Total: p.total, Work: work}, err
}

// count adds the change of the counters to the total.
func (p *Prometheus) count(counters []sum) error {
	var count float64
	for _, counter := range counters {
		if counter.err != nil {
			return counter.err
		}
		count += counter.value
	}
	if !slices.ContainsFunc(counters, func(counter sum) bool { return counter.found }) {
		return noValueError(counters[0].name)
	}
	// A counter that decreases was reset, which also counts as progress.
	if p.last != nil && count != *p.last {
		p.total += uint64(min(max(count-*p.last, 1), 1<<53))
	}
	p.last = &count
	return nil
}

func pendingWork(gauges []sum) (watchdog.Work, error) {
	if len(gauges) == 0 {
		return watchdog.WorkPending, nil
	}
	var err error
	for _, gauge := range gauges {
		if gauge.value > 0 {
			return watchdog.WorkPending, nil
		}
		err = cmp.Or(err, gauge.err)
		if !gauge.found {
			err = cmp.Or(err, noValueError(gauge.name))
		}
	}
	return watchdog.WorkNone, err
}

func noValueError(name string) error {
	return fmt.Errorf("the page has no value for %s: check the metric's name and labels", name)
}
