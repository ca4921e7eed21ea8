// Profiled is Shoal, leaving profiles of its CPU time beside its binary. They
// are short and many, since the benchmark kills its servers.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"time"

	"github.com/google/renameio/v2"

	"github.com/shoal/shoal/app"
)

func main() {
	go func() { log.Fatal(record()) }()
	app.Main()
}

func record() error {
	for n := 0; ; n++ {
		var profile bytes.Buffer
		if err := pprof.StartCPUProfile(&profile); err != nil {
			return err
		}
		time.Sleep(300 * time.Millisecond)
		pprof.StopCPUProfile()
		if err := renameio.WriteFile(fmt.Sprintf("%s-%d-%d.pprof", os.Args[0], os.Getpid(), n), profile.Bytes(), 0o600); err != nil {
			return err
		}
	}
}
