//go:build linux

package e2e

import (
	"encoding/json"
	geometry "image"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shippedDashboard = repository + "/deploy/grafana/devicehealth.json"

type dashboard struct {
	UID        string
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []dashboardPanel
}

type dashboardPanel struct {
	ID          int
	Type, Title string
	GridPos     struct{ X, Y, W, H int }
	Datasource  struct{ UID string }
	Targets     []struct {
		RefID, Expr, LegendFormat, Format string
		Instant                           bool
	}
	Transformations []struct {
		Options struct{ RenameByName labelSet }
	}
}

func readDashboard(t *testing.T) (d dashboard) {
	require.NoError(t, json.Unmarshal([]byte(textOf(t, shippedDashboard)), &d))
	return d
}

// firstGroups returns the first capture group of each match.
func firstGroups(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func TestDashboardIsWellFormed(t *testing.T) {
	t.Parallel()
	d := readDashboard(t)
	text := textOf(t, shippedDashboard)
	variables := []string{"__rate_interval", "__url_time_range", "__data"}
	for _, variable := range d.Templating.List {
		variables = append(variables, variable.Name)
	}
	assert.Subset(t, variables, firstGroups(`\$\{?(\w+)`, text))
	assert.Subset(t, variables, firstGroups(`&var-(\w+)`, text))
	assert.Subset(t, []string{d.UID}, firstGroups(`"/d/(\w+)`, text))

	var rows []string
	areas := map[int]geometry.Rectangle{}
	for _, panel := range d.Panels {
		g := panel.GridPos
		area := geometry.Rect(g.X, g.Y, g.X+g.W, g.Y+g.H)
		assert.True(t, !area.Empty() && g.X >= 0 && area.Max.X <= 24, "%s is outside the grid", panel.Title)
		for id, other := range areas {
			assert.False(t, area.Overlaps(other), "%s overlaps panel %d", panel.Title, id)
		}
		assert.NotContains(t, areas, panel.ID, panel.Title)
		areas[panel.ID] = area
		if panel.Type == "row" {
			rows = append(rows, strings.Fields(panel.Title)[0])
			continue
		}
		assert.Contains(t, []string{"stat", "table", "timeseries"}, panel.Type, panel.Title)
		assert.Equal(t, "${datasource}", panel.Datasource.UID, panel.Title)
		assert.NotEmpty(t, panel.Targets, panel.Title)
		for i, target := range panel.Targets {
			assert.Equal(t, string(rune('A'+i)), target.RefID, panel.Title)
			assert.Equal(t, panel.Type != "timeseries", target.Instant, panel.Title)
			assert.Equal(t, panel.Type == "table", target.Format == "table", panel.Title)
		}
	}
	assert.Equal(t, []string{"Fleet", "Device", "Workloads", "Network"}, rows)
}

// checkDashboard runs the queries that Grafana would run for the selected host and device.
// Each query must return data, with every label that the panel's legend or columns use.
func checkDashboard(t *assert.CollectT, p prometheusServer, d dashboard, selected labelSet) {
	substitute := strings.NewReplacer("$host", selected["host"], "$device", selected["device"], "$__rate_interval", "1m").Replace
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(substitute(variable.Query))
			require.NotNil(t, parts, variable.Query)
			assert.Contains(t, getPrometheusAPI[[]string](t, p, "label/"+parts[2]+"/values?match[]="+url.QueryEscape(parts[1])), selected[variable.Name])
		}
	}
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			series := p.query(t, substitute(target.Expr))
			assert.NotEmpty(t, series, "%s: %s", panel.Title, target.Expr)
			returnedLabels := labelSet{"Value": ""}
			for _, labels := range series {
				maps.Copy(returnedLabels, labels)
			}
			usedLabels := firstGroups(`\{\{(\w+)\}\}`, target.LegendFormat)
			for _, transformation := range panel.Transformations {
				usedLabels = slices.AppendSeq(usedLabels, maps.Keys(transformation.Options.RenameByName))
			}
			assert.Subset(t, slices.Collect(maps.Keys(returnedLabels)), usedLabels, panel.Title)
		}
	}
}
