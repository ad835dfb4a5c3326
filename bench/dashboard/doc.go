// Package dashboard measures each page of the built program, on a synthetic store at the size that it is designed for.
package dashboard
