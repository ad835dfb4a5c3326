// Package files measures file skipping: a predicate on 10,000 files, and a lookup by Hudi's record key.
package files
