// Package metaproxy times calls through the metastore proxy beside the same calls to the lab's metastore.
package metaproxy
