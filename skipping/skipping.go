// Package skipping finds the files of a table that a query can leave unread, and lays files out so that there are more of them.
package skipping
