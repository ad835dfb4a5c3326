// Thermocline keeps a data lake's hot partitions cached. Run "thermocline --help".
package main

import (
	"os"

	"github.com/thermocline/thermocline/services"
)

func main() { os.Exit(services.Main()) }
