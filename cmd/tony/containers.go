package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"tony/appmaster"
	"tony/appmaster/borrowed"
	"tony/appmaster/local"
	"tony/appmaster/yarn"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/localjob"
	"tony/internal/process"
	"tony/taskexecutor"
	"tony/yarnrpc"
)

// The commands in this file run inside containers. Only tony itself starts them.

// These are about how long each takes to have the commands running, on a busy node of a cluster with room.
const masterStartUp, executorStartUp = 3 * time.Second, 2 * time.Second

// masterShedInterval is long, since each time costs a collection, and a large job's heap is large.
const masterShedInterval = 5 * time.Minute

// manyTasks is where a master's garbage begins to matter more than the time that it takes to collect.
const manyTasks = 500

func masterCommand() *cli.Command {
	return &cli.Command{
		Name: "appmaster", Hidden: true,
		Flags: []cli.Flag{&cli.StringFlag{Name: "plan", Value: api.PlanName}},
		Action: func(c *cli.Context) error {
			// Each thread costs address space, which YARN counts.
			runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 4))
			go process.StayLean(c.Context, masterStartUp, masterShedInterval)
			plan, err := appmaster.ReadPlan(c.String("plan"))
			if err != nil {
				return err
			}
			if plan.Job.TaskCount() >= manyTasks {
				debug.SetGCPercent(50)
			}
			if plan.Hadoop == nil {
				syscall.CloseOnExec(localjob.LockDescriptor)
				return runMaster(c.Context, plan, local.New(plan), hadoopauth.Credentials{})
			}
			tokenFile := os.Getenv(hadoopauth.TokenFileVariable)
			credentials, err := hadoopauth.ReadCredentials(tokenFile)
			if err != nil {
				return err
			}
			container, err := yarnrpc.ParseContainerID(os.Getenv("CONTAINER_ID"))
			if err != nil {
				return fmt.Errorf("CONTAINER_ID: %w", err)
			}
			self := appmaster.Self{Host: os.Getenv("NM_HOST"), Container: container.String(), Attempt: int(container.Attempt)}
			cluster, err := yarn.New(plan, self, tokenFile)
			if err != nil {
				return err
			}
			_ = os.Remove(tokenFile) // it may hold a keytab, and tasks on this node run as the same user
			return runMaster(c.Context, plan, cluster, credentials)
		},
	}
}

// runMaster takes the tasks' containers from the master's own cluster, unless the job borrows them.
func runMaster(ctx context.Context, plan api.Plan, cluster appmaster.Cluster, credentials hadoopauth.Credentials) error {
	if plan.Lender != nil {
		identity, err := appmaster.Identity(plan, credentials)
		if err != nil {
			return err
		}
		cluster = borrowed.New(plan, cluster, identity)
	}
	return appmaster.Run(ctx, plan, cluster, credentials)
}

func executorCommand() *cli.Command {
	return &cli.Command{
		Name: "executor", Hidden: true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "log-dir", Required: true},
			&cli.StringFlag{Name: "credentials", EnvVars: []string{hadoopauth.TokenFileVariable}},
		},
		Action: func(c *cli.Context) error {
			runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))
			// The executor's memory counts against its task's, and its live heap is tiny. From the
			// start, this setting would spend a fifth of the launch's processor time on collecting.
			time.AfterFunc(executorStartUp, func() { debug.SetGCPercent(50) })
			self, err := os.Executable()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(c.Context, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
			defer stop()
			options := taskexecutor.Options{Credentials: c.String("credentials"), LogDir: c.String("log-dir"), SweepCommand: []string{self, "sweep"}}
			code, err := taskexecutor.Run(ctx, options)
			if err != nil {
				return err
			}
			return exitStatus{code: code}
		},
	}
}

func sweepCommand() *cli.Command {
	return &cli.Command{
		Name: "sweep", Hidden: true, ArgsUsage: "MARKER SESSION...",
		Action: func(c *cli.Context) error {
			marker, sessions, err := taskexecutor.ParseSweep(c.Args().Slice())
			if err == nil {
				taskexecutor.Sweep(marker, sessions)
			}
			return err
		},
	}
}
