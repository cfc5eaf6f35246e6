package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/appmaster/local"
	"tony/appmaster/yarn"
	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/localjob"
	"tony/internal/store"
	"tony/yarnrpc"
)

// borrowMaster submits an application whose master only hands over its token, so that the test can act for it.
// Removing the token file makes that master fail, and a second one writes the file again.
func borrowMaster(t *testing.T, on *lab.Cluster) (rm *yarnrpc.Client, id yarnrpc.ApplicationID, tokenFile string) {
	t.Helper()
	rm = yarnrpc.NewClient(on.Hadoop, on.Admin)
	id, _, err := rm.NewApplication(t.Context())
	check(t, err)
	tokenFile = filepath.Join(t.TempDir(), "tokens")
	queue := "default"
	if on.Fair {
		queue = "root.borrowed" // the default is named after the user, who may be root
	}
	check(t, rm.Submit(t.Context(), yarnrpc.Submission{
		ID: id, Queue: queue, Type: "TEST", MaxAttempts: 2, KeepContainers: true, Resources: yarnrpc.Resources{MemoryMB: 1024, VCores: 1},
		Master: yarnrpc.Launch{Command: fmt.Sprintf("cp $HADOOP_TOKEN_FILE_LOCATION %s.new && mv %[1]s.new %[1]s && while [ -e %[1]s ]; do sleep 0.2; done; exit 1", tokenFile)},
	}))
	t.Cleanup(func() { check(t, rm.Kill(context.Background(), id, "the test is over")) })
	eventually(t, "the master has started", exists(tokenFile))
	return rm, id, tokenFile
}

// Both kinds of cluster must behave as the core's simulator assumes.
func TestClusterContract(t *testing.T) {
	t.Parallel()
	job := conf.Job{Roles: []conf.Role{
		{Name: "worker", Size: conf.Size{MemoryMB: 1024, VCores: 1}},
		{Name: "ps", Size: conf.Size{MemoryMB: 2048, VCores: 2}},
	}}
	t.Run("local", func(t *testing.T) {
		dir := t.TempDir()
		lock, err := localjob.Lock(dir)
		check(t, err)
		defer lock.Close()
		check(t, localjob.Write(dir, localjob.Record{}))
		c := local.New(api.Plan{ID: "application_1_0001", Job: job, Dir: "file://" + dir})
		checkContract(t, c, store.Local(t.TempDir()))
		check(t, c.Finish(t.Context(), "FAILED", "why"))
		if r, err := localjob.Read(dir); err != nil || r.State != "FAILED" || r.Diagnostics != "why" {
			t.Error(r, err)
		}
	})
	t.Run("yarn", func(t *testing.T) {
		rm, id, tokenFile := borrowMaster(t, cluster(t))
		master := func(attempt int) appmaster.Cluster {
			self := appmaster.Self{Host: "127.0.0.1", Attempt: attempt, Container: yarnrpc.ContainerID{Application: id, Attempt: int32(attempt), Number: 1}.String()}
			c, err := yarn.New(api.Plan{Job: job, Hadoop: hadoopConf(t)}, self, tokenFile)
			check(t, err)
			return c
		}
		first := master(1)
		checkContract(t, first, hdfs(t, "/contract"))
		last := checkSuccession(t, first, func() appmaster.Cluster {
			check(t, os.Remove(tokenFile))
			eventually(t, "the second master has started", exists(tokenFile))
			return master(2)
		})
		check(t, last.Finish(t.Context(), "FAILED", "why"))
		if r, err := rm.Report(t.Context(), id); err != nil || r.FinalStatus != "FAILED" || r.Diagnostics != "why" {
			t.Error(r, err)
		}
	})
}

// scriptAsExecutor puts a shell script in the place of the binary.
func scriptAsExecutor(t *testing.T, path store.Path, script string) appmaster.Launch {
	// A child that another test forks meanwhile would hold the file open, and Linux runs no such file.
	syscall.ForkLock.RLock()
	err := path.WriteFile([]byte("#!/bin/sh\n"+script), 0o755)
	syscall.ForkLock.RUnlock()
	check(t, err)
	info, err := path.Stat()
	check(t, err)
	file := api.File{Name: api.BinaryName, URI: path.URI(), Size: info.Size(), Modified: info.ModTime()}
	return appmaster.Launch{Files: []api.File{file}, Credentials: hadoopauth.Credentials{}.Marshal()}
}

// startSleeper runs a process that only SIGKILL ends.
func startSleeper(t *testing.T, c appmaster.Cluster, container core.Container, dir store.Path) (pid int) {
	file := filepath.Join(t.TempDir(), "pid")
	check(t, c.Start(t.Context(), container, scriptAsExecutor(t, dir.Join(container.ID), `trap "" TERM; echo $$ >`+file+"; exec sleep 600")))
	eventually(t, "the container runs", func() bool {
		text, _ := os.ReadFile(file)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func stopsForSure(t *testing.T, c appmaster.Cluster, container core.Container, pid int) {
	t.Helper()
	if check(t, c.Stop(t.Context(), container)); syscall.Kill(pid, 0) == nil {
		t.Errorf("%s was stopped, and its process lives", container.ID)
	}
}

func checkContract(t *testing.T, c appmaster.Cluster, dir store.Path) {
	check(t, dir.MkdirAll(0o755))
	granted, statuses := map[string][]core.Container{}, map[string]int{}
	allocate := func(release ...core.Container) {
		update, err := c.Allocate(t.Context(), core.Demand{Missing: []int{3 - len(granted["worker"]), 1 - len(granted["ps"])}}, release)
		check(t, err)
		for _, container := range update.Granted {
			granted[container.Role] = append(granted[container.Role], container)
		}
		for _, done := range update.Completed {
			statuses[done.Container] = done.ExitStatus
			t.Logf("%s ended with %d: %s", done.Container, done.ExitStatus, done.Diagnostics)
		}
	}
	check(t, c.Register(t.Context(), appmaster.Endpoint{Host: "127.0.0.1", Port: 1}))
	eventually(t, "the demand is met", func() bool { allocate(); return len(granted["worker"]) == 3 && len(granted["ps"]) == 1 })
	exits, stopped, unused, broken := granted["worker"][0], granted["worker"][1], granted["worker"][2], granted["ps"][0]
	if broken.Size != (conf.Size{MemoryMB: 2048, VCores: 2}) {
		t.Errorf("ps got %s", broken.Size)
	}

	missing := scriptAsExecutor(t, dir.Join("missing"), "")
	missing.Files[0].URI, missing.Files[0].Archive = missing.Files[0].URI+".tar", true
	check(t, c.Start(t.Context(), exits, scriptAsExecutor(t, dir.Join("exits"), "exit 7")))
	check(t, c.Start(t.Context(), broken, missing))
	allocate(unused, core.Container{ID: unused.ID + "9"})
	stopsForSure(t, c, stopped, startSleeper(t, c, stopped, dir))
	eventually(t, "every container has ended", func() bool { allocate(); return len(statuses) == 4 })
	got := fmt.Sprint(statuses[exits.ID], statuses[stopped.ID], statuses[unused.ID], statuses[broken.ID], len(granted["worker"])+len(granted["ps"]))
	if want := "7 -105 -100 -1000 4"; got != want {
		t.Errorf("statuses and grants are %s, want %s", got, want)
	}
	check(t, c.Stop(t.Context(), exits))
	if err := c.Start(t.Context(), unused, missing); !errors.Is(err, appmaster.ErrVoidGrant) {
		t.Errorf("a start in a released container gave %v", err)
	}
	if attempt := c.Self().Attempt; attempt != 1 {
		t.Errorf("the master's attempt is %d", attempt)
	}
}

// awaitKeepable waits for a node's heartbeat to tell of a container. Until then, YARN ends it with its master.
func awaitKeepable(t *testing.T, on *lab.Cluster, container string) {
	t.Helper()
	eventually(t, "the ResourceManager knows that "+container+" runs", func() bool {
		return strings.Contains(on.Log(lab.ResourceManager), container+" Container Transitioned from ACQUIRED to RUNNING")
	})
}

// checkSuccession has a master that avoids a host leave two containers to the next, which it returns.
func checkSuccession(t *testing.T, c appmaster.Cluster, replace func() appmaster.Cluster) appmaster.Cluster {
	var granted, inherited []core.Container
	statuses := map[string]int{}
	demand := core.Demand{Missing: []int{2, 0}, Avoid: []string{"127.0.0.11", "127.0.0.12"}}
	allocate := func(release ...core.Container) {
		update, err := c.Allocate(t.Context(), demand, release)
		check(t, err)
		granted, inherited = append(granted, update.Granted...), append(inherited, update.Inherited...)
		demand.Missing[0] = max(0, 2-len(granted))
		for _, done := range update.Completed {
			statuses[done.Container] = done.ExitStatus
		}
	}
	eventually(t, "the demand is met", func() bool { allocate(); return len(granted) >= 2 })
	var pids []int
	for i, container := range granted[:2] {
		if pids = append(pids, startSleeper(t, c, container, hdfs(t, "/contract"))); container.Host != demand.Avoid[1] {
			t.Errorf("%s is on %s", container.ID, container.Host)
		}
		granted[i].Role = ""
		awaitKeepable(t, cluster(t), container.ID)
	}

	c = replace()
	check(t, c.Register(t.Context(), appmaster.Endpoint{Host: "127.0.0.1", Port: 1}))
	if allocate(); len(inherited) != 2 || !slices.Contains(inherited, granted[0]) || !slices.Contains(inherited, granted[1]) {
		t.Fatalf("inherited %v, want %v", inherited, granted)
	}
	stopsForSure(t, c, granted[0], pids[0])
	allocate(granted[1])
	eventually(t, "both have ended", func() bool { allocate(); return statuses[granted[0].ID] == -105 && statuses[granted[1].ID] == -100 })
	// The node may have ended it and forgotten it by now, and then cannot vouch for that.
	if err := c.Stop(t.Context(), granted[1]); syscall.Kill(pids[1], 0) == nil || (err != nil && !strings.Contains(err.Error(), "is not handled by")) {
		t.Errorf("stopping the released %s gave %v, or its process lives", granted[1].ID, err)
	}
	if len(inherited) != 2 {
		t.Errorf("inherited %v", inherited)
	}
	return c
}

func TestAMasterOutlivesItsTokens(t *testing.T) {
	t.Parallel()
	rm, id, tokenFile := borrowMaster(t, cluster(t))
	master, err := yarnrpc.NewMaster(hadoopConf(t), tokenFile)
	check(t, err)
	check(t, master.Register(t.Context(), "127.0.0.1", 1, ""))
	heartbeat := func(asks ...yarnrpc.Ask) yarnrpc.Allocation {
		master.Close() // an open connection would hide a stale token
		allocation, err := master.Allocate(t.Context(), yarnrpc.Request{Asks: asks})
		check(t, err)
		return allocation
	}
	runTwoContainers := func(id int64) {
		asks := []yarnrpc.Ask{{ID: id, Count: 2, Resources: yarnrpc.Resources{MemoryMB: 1024, VCores: 1}}}
		succeeded := 0
		eventually(t, "two containers have run", func() bool {
			allocation := heartbeat(asks...)
			asks = nil
			for _, c := range allocation.Granted {
				for range 2 { // as if the first reply were lost
					check(t, master.Start(t.Context(), c, yarnrpc.Launch{Command: "true", Credentials: hadoopauth.Credentials{}.Marshal()}))
				}
			}
			for _, done := range allocation.Completed {
				if succeeded++; done.ExitStatus != 0 {
					t.Fatal(done.Diagnostics)
				}
			}
			return succeeded == 2
		})
	}
	runTwoContainers(1)
	logged := len(cluster(t).Log(lab.ResourceManager))
	eventually(t, "both keys have been replaced", func() bool {
		heartbeat()
		log := cluster(t).Log(lab.ResourceManager)[logged:]
		replaced := func(manager string) bool {
			_, afterRoll, _ := strings.Cut(log, manager+": Rolling master-key")
			return strings.Contains(afterRoll, manager+": Activating next master key")
		}
		return replaced("AMRMTokenSecretManager") && replaced("NMTokenSecretManagerInRM")
	})
	runTwoContainers(2)

	check(t, rm.Kill(t.Context(), id, "enough"))
	eventually(t, "the master hears that it was killed", func() bool {
		_, err := master.Allocate(t.Context(), yarnrpc.Request{})
		if err != nil && !errors.Is(err, yarnrpc.ErrAttemptOver) {
			t.Fatal(err)
		}
		return err != nil
	})
}
