// Package e2e tests the built program against the lab's real servers. Run it with "make e2e".
package e2e
