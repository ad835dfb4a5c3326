package curves

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/simulate"
)

func TestPage(t *testing.T) {
	result := simulate.Result{Cluster: "<script>x</script>", Read: 1000}
	for _, served := range []int64{250, 500, 1000} {
		point := simulate.Point{Budget: served}
		for _, strategy := range simulate.Strategies {
			point.Outcomes = append(point.Outcomes, simulate.Outcome{Strategy: strategy, Served: served, Fetched: 1000 - served})
		}
		result.Points = append(result.Points, point)
	}
	single := result
	single.Points = result.Points[:1]
	var page strings.Builder
	require.NoError(t, Write(&page, "<img>", []simulate.Result{result, single}))
	assert.Contains(t, page.String(), `<g class="plan"><polyline points="82,224.5 294,157 506,22 "/>`)
	assert.Contains(t, page.String(), "Cluster &lt;script&gt;x")
	assert.NotRegexp(t, `<script|<img|src=|href=|url\(|NaN|Inf|ZgotmplZ`, page.String())
}
