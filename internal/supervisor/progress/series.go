package progress

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const maxPageSize = 16 << 20

// Series selects the series of a metric, as in name or name{label="value"}.
type Series string

// Validate implements the Collector's configuration check.
func (s Series) Validate() error {
	if s == "" {
		return nil
	}
	_, err := s.selector()
	return err
}

func (s Series) selector() (selector, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, ok := parseSeries(&parser, string(s))
	if !ok {
		return selector{}, fmt.Errorf(`%q is not a metric selector: give a name, or name{label="value"}`, string(s))
	}
	return parsed, nil
}

type selector struct {
	name   string
	labels []*dto.LabelPair
}

// parseSeries appends a value to a name and its labels, and parses the result as a sample.
func parseSeries(parser *expfmt.TextParser, text string) (selector, bool) {
	families, err := parser.TextToMetricFamilies(strings.NewReader(text + " 1\n"))
	for name, family := range families {
		if sample := family.GetMetric(); err == nil && len(families) == 1 && len(sample) == 1 && sample[0].TimestampMs == nil {
			return selector{name, sample[0].GetLabel()}, true
		}
	}
	return selector{}, false
}

func (s selector) selects(series selector) bool {
	lacks := func(wanted *dto.LabelPair) bool {
		return !slices.ContainsFunc(series.labels, func(label *dto.LabelPair) bool {
			return label.GetName() == wanted.GetName() && label.GetValue() == wanted.GetValue()
		})
	}
	return s.name == series.name && !slices.ContainsFunc(s.labels, lacks)
}

// sum is the sum of the series that one selector selects on a page.
type sum struct {
	selector
	value float64
	found bool
	// err is set if one of the series is malformed, or has no finite value.
	err error
}

// sumSeries returns a sum for each selector. It parses only the lines of the selected
// metrics. That is faster on a large page, and the other lines may be in any format.
func sumSeries(page io.Reader, selectors []selector) ([]sum, error) {
	sums := make([]sum, len(selectors))
	for i := range sums {
		sums[i].selector = selectors[i]
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	limited := &io.LimitedReader{R: page, N: maxPageSize + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxPageSize+2)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		name := metricName(line)
		for i := range sums {
			if sums[i].name == string(name) {
				sums[i].add(&parser, string(line))
			}
		}
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("the page is over %d MiB", maxPageSize>>20)
	}
	return sums, lines.Err()
}

// metricName returns the name at the start of a line. A name with special characters is in quotes, inside the braces.
func metricName(line []byte) []byte {
	ends := "{ \t"
	if quoted, ok := bytes.CutPrefix(line, []byte(`{"`)); ok {
		line = quoted
		ends = `"`
	}
	return line[:max(bytes.IndexAny(line, ends), 0)]
}

// samplePattern matches a series and its value. It ignores what follows: a timestamp or an exemplar.
var samplePattern = regexp.MustCompile(`^([^{\s]*\s*\{(?:[^"}]|"(?:[^"\\]|\\.)*")*\}|[^{\s]+\s)\s*(\S+)`)

func (s *sum) add(parser *expfmt.TextParser, line string) {
	sample := samplePattern.FindStringSubmatch(line)
	var series selector
	wellFormed := sample != nil
	if wellFormed {
		series, wellFormed = parseSeries(parser, sample[1])
	}
	if !wellFormed {
		s.err = fmt.Errorf("a line of %s is not in the Prometheus text format", s.name)
		return
	}
	if !s.selects(series) {
		return
	}
	value, err := strconv.ParseFloat(sample[2], 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		s.err = fmt.Errorf("a series of %s has the value %.20q, which is not a finite number: select the other series by their labels", s.name, sample[2])
		return
	}
	s.value += value
	s.found = true
}
