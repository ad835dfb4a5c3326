package api

import (
	"maps"
	"slices"
)

func fieldNames[Request any]() []string { return slices.Sorted(maps.Keys(fields(new(Request)))) }

func (r route[Request, Result]) describe() (string, []string) {
	return r.method + " " + r.path, fieldNames[Request]()
}

func (s stream[Request, Report, Result]) describe() (string, []string) {
	return post + " " + s.path, fieldNames[Request]()
}

// RequestFields has the names that each route reads.
func RequestFields() map[string][]string {
	all := map[string][]string{}
	for _, route := range []interface{ describe() (string, []string) }{
		heatRoute, tagsRoute, planRoute, applyRoute, whyRoute, filesRoute, overridesRoute, overrideRoute, clearRoute, importRoute, jobsRoute, retryRoute,
		nodesRoute, loadStream, evictStream, verifyStream, switchesRoute, turnRoute, footprintRoute, lagRoute, statusRoute, doctorRoute,
		ingestStream, rejectedRoute, rejectedBodyRoute,
		backendsRoute, drainRoute, undrainRoute, explainRoute, choiceRoute, blocksRoute, liftRoute,
	} {
		name, fields := route.describe()
		all[name] = fields
	}
	return all
}

// DecodeQuery is for the fuzzer.
var DecodeQuery = decodeQuery
