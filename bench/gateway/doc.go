// Package gateway measures the gateway beside the same Trino reached directly.
package gateway
