// Package deployments holds the packages, the container image, the Helm chart, the alerts and the
// Grafana dashboard. Its only Go code is their tests.
package deployments
