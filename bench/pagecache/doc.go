// Package pagecache measures localcache on synthetic workloads, beside Alluxio's LocalCacheManager,
// fio and bare loops in the same run. The benchmarks run on Linux, and time their own rounds.
package pagecache
