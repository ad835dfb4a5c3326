package format

// prefetch asks the processor to bring p into its cache. It cannot fault.
//
//go:noescape
func prefetch(p []byte)
