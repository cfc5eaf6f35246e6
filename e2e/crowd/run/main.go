// Command run measures the application master with a crowd of simulated tasks:
//
//	go run ./e2e/crowd/run -tony bin/tony -tasks 10000 [KEY=VALUE]...
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"tony/conf"
	"tony/e2e/crowd"
)

func main() {
	var options crowd.Options
	flag.StringVar(&options.Tony, "tony", "bin/tony", "the binary")
	flag.IntVar(&options.Tasks, "tasks", 1000, "how many workers the job has")
	flag.DurationVar(&options.Idle, "idle", 0, "how long they run before one fails")
	dir := flag.String("dir", "", "a new folder that keeps the master's log and the history, and is HADOOP_CONF_DIR for tony status and top")
	flag.Parse()
	for _, setting := range flag.Args() {
		name, value, _ := strings.Cut(setting, "=")
		options.Settings = append(options.Settings, conf.Property{Name: name, Value: value})
	}
	m, err := run(*dir, options)
	if err != nil {
		log.Fatal(err)
	}
	show := func(name string, p crowd.Phase) {
		fmt.Printf("%-9s %6.2f s, and %.2f s of the master's CPU\n", name, p.Time.Seconds(), p.CPU.Seconds())
	}
	show("launch", m.Launch)
	show("restart", m.Restart)
	show("shutdown", m.Shutdown)
	if options.Idle > 0 {
		fmt.Printf("idle      %.3f cores, for %.0f reports a second\n", m.IdleCores, m.IdleReports)
	}
	fmt.Printf("peak      %d MB resident, %d MB virtual; the longest silence was %s\n", m.PeakResident/1e6, m.PeakVirtual/1e6, m.LongestSilence.Round(time.Millisecond))
}

func run(dir string, options crowd.Options) (crowd.Measures, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if dir == "" {
		return crowd.Run(ctx, options)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return crowd.Measures{}, err
	}
	job, err := crowd.Prepare(dir, options)
	if err != nil {
		return crowd.Measures{}, err
	}
	defer job.Close()
	return job.Measure(ctx)
}
